"""Lower bounds from relaxations that pool the hosts. Every bound here is proven."""
