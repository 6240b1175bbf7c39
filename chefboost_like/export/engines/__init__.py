"""Runs exported code where it is meant to run."""
