"""The rule folder: writing it, importing it back, loading it, and following edits."""
