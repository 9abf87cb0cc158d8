"""The edits, their common result, and suites of them."""
