"""Numba plumbing and the kernels that training and scoring share."""
