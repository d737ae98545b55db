"""The problem: file formats, the cloud, and importers."""
