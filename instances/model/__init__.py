"""The cloud as solvers see it: hosts, guests, and the rules between them."""
