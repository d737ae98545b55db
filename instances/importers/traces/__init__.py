"""Importers for public traces and benchmark sets."""
