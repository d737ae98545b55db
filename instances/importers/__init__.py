"""Importers, which make an instance from a real cloud or a public trace."""
