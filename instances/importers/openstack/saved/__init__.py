"""Reads the saved output of the `openstack` client into a Snapshot."""
