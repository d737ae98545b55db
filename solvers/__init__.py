"""The answers: the exact solver and the verifier."""
