"""An instance from an OpenStack cloud: each source fills a Snapshot, and `build` converts it."""
