"""The one reader of survey files: bytes to cells, cells to a header and rows, rows to values."""
