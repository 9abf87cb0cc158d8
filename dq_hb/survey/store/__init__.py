"""What a survey keeps: tables as Parquet files, and an append-only record in a database."""
