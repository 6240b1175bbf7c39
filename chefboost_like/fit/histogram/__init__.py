"""The tuned method: best-first trees, grown from histograms by compiled kernels."""
