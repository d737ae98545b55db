"""Advice on the MIG layouts of idle cards."""
