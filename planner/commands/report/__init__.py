"""The one document on a running cloud, built from the other commands."""
