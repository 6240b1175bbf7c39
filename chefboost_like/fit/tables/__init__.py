"""Lookup tables for single columns and for pairs, fitted together."""
