"""Guesses about the columns of a user's files, for `dq-hb init`."""
