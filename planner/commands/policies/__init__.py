"""The command `planner policies`."""
