"""Single trees, random forests and AdaBoost, and the batched tree builder that they need."""
