"""A model as one file of Python, SQL, JavaScript or C, and the proof that the file equals it."""
