"""Runs exported code where it is meant to run, and compares it with the model."""
