"""The command `planner solve`."""
