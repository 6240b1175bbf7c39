"""Why a model predicts what it does: importance, rules in words, effects and contributions."""
