"""Nova's scheduler, decision for decision."""
