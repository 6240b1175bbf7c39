"""`--max-rules`: the best model with at most so many rules, all fitted together."""
