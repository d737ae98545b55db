"""Grades the rebalancer of Proxmox VE, offline."""
