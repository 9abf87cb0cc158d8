"""What all edits share: the base classes, results, checks, suites and selective editing."""
