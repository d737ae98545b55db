"""Relaxations: they prove bounds, and their solutions round to good packings."""
