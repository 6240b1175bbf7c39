"""One training run, whatever the method: its plan, its held-out rows and the epoch loop."""
