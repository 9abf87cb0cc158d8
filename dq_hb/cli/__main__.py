from dq_hb.cli import main

main()
