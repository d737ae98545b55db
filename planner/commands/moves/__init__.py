"""The command `planner moves`."""
