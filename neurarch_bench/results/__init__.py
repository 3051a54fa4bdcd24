"""The result file, and all that is derived from it."""
