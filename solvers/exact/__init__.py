"""The exact solver: the best packing, with a proven bound on each objective. See `driver`."""
