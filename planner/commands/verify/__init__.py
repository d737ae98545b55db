"""The command `planner verify`."""
