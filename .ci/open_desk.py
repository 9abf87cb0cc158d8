"""Check that an installed dq-hb serves its pages, and every file that they load."""

import re
import socket
import subprocess
import sys
import time
from contextlib import suppress
from urllib.parse import urljoin
from urllib.request import urlopen


def wait_for(port):
    for _ in range(120):
        with suppress(ConnectionRefusedError), socket.create_connection(("127.0.0.1", port)):
            return
        time.sleep(0.5)
    sys.exit("dq-hb explore did not start.")


with socket.create_server(("127.0.0.1", 0)) as unused:
    port = unused.getsockname()[1]
command = [sys.executable, "-m", "dq_hb.cli", "explore", sys.argv[1], "--port", str(port)]
with subprocess.Popen(command) as desk:
    try:
        wait_for(port)
        for page in (f"http://127.0.0.1:{port}/", f"http://127.0.0.1:{port}/tune/"):
            files = re.findall(r'(?:src|href)="([^"]+\.(?:js|css))"', urlopen(page).read().decode())
            assert files, f"{page} loads no scripts or styles"
            for file in files:
                urlopen(urljoin(page, file)).close()
    finally:
        desk.terminate()
