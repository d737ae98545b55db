"""Nova's options, releases and logs, and the filters that read only fixed facts."""
