"""The command `planner simulate`."""
