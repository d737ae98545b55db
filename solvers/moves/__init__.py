"""Plans that move running servers. They are scored offline, and nothing here can carry one out."""
