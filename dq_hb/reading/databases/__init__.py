"""What differs between the databases that sources are read from and tables are written to."""
