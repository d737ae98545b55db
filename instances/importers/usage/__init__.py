"""Measured use from CSV files, Prometheus and Proxmox, attached to an instance's servers."""
