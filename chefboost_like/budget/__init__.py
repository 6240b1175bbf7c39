"""The best model with at most so many rules: trees that are grown and fitted together."""
