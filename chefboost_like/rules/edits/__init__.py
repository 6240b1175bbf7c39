"""Reads edited rule files back into trees. They are parsed, and never run."""
