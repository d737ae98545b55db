"""Searches for the scheduler settings with the least regret."""
