"""The command `planner import`."""
