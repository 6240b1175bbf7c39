"""Trees to code, and the rule folder."""
