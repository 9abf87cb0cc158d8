"""HB against an expected value that is built for each unit."""
