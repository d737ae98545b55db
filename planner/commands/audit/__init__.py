"""`planner audit`: what is wrong with a cloud as it stands."""
