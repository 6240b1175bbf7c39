"""The best model with at most so many rules: trees that are grown, pruned and fitted together."""
