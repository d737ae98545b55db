"""The problem: file formats, the cloud they describe, importers and generators."""
