"""Searches that improve a packing and prove nothing."""
