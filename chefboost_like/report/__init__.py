"""A model as a web page, and as a summary in a notebook."""
