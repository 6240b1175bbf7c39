"""Gradient boosting for tables with categorical columns, whose model is plain code."""

__version__ = "0.1.0"
