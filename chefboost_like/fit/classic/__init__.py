"""Single trees, random forests and AdaBoost, and the batched grower that they need."""
