"""Where a running server can go: live, with downtime, or after the loss of its host."""
