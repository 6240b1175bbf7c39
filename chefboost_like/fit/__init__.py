"""The ways to fit trees. Each yields them to the loop in `training/loop.py`."""
