"""Best-first trees grown from histograms by compiled kernels."""
