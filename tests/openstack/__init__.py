"""Round trips against the real Nova and Placement, and their recordings."""
