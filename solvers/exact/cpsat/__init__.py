"""The CP-SAT models: exact on whatever hosts and requests they are given."""
