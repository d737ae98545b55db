"""How the HA manager of Proxmox VE chooses a node."""
