"""An offline placement planner for virtual machines."""
