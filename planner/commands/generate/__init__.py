"""The command `planner generate`."""
