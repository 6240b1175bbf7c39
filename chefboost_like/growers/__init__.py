"""The ways to grow one tree from gradients and hessians."""
