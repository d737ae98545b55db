"""Policies against the optimum."""
