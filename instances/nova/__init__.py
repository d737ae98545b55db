"""Nova's scheduling options, and the filters that read only fixed facts."""
