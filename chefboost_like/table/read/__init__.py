"""Files and frames to named columns of cells, as they were written."""
