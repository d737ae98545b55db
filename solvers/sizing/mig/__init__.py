"""The best MIG layouts for idle cards."""
