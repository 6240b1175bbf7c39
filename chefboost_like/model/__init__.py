"""Trees and models as plain data, and their scoring."""
