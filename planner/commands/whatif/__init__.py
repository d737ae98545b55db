"""What-if studies, and the pool that runs many jobs."""
