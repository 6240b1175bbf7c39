"""A module for each language.

Each has `FILTERS`, through which all of the user's text enters code, and `template_values`, which
works out what the language's export needs beyond the `Program`.
"""
