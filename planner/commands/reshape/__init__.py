"""The command `planner reshape`."""
