"""The importer for Proxmox VE clusters."""
