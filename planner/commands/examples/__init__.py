"""The command `planner examples`."""
