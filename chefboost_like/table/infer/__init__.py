"""Cells to numbers, dates and levels: learnt in training, and applied in scoring."""
