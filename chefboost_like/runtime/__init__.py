"""The files that are copied into rule folders. They need only Python 3.11 and its library."""
