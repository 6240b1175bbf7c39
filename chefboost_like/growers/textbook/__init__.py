"""Trees grown as the textbooks describe, in plain NumPy."""
