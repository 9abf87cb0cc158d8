"""A first definition for a user's files, for `dq-hb init`."""
