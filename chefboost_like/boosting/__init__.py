"""The epoch loop, its losses, and the choice of how long to run it."""
