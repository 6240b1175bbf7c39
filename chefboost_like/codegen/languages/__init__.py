"""One module per language, through which all of the user's text enters code."""
