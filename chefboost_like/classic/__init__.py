"""Single textbook trees, random forests and AdaBoost: trees that each give a whole answer."""
