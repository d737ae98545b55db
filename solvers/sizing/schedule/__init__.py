"""Dated plans of purchases: which hosts must be in service in each month, at the least cost."""
