"""The methods of editing, a file or a small package each."""
