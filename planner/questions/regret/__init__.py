"""How far a policy falls short of the optimum: measured in full, or only proven to exist."""
