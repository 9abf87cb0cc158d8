"""A copy of a file with some of its numbers replaced, and all else as it was."""
