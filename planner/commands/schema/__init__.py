"""The command `planner schema`."""
