"""The files that are read and written: their schemas, syntax and limits."""
