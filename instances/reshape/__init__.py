"""From one instance to another: orders added, servers to be placed again, names replaced."""
