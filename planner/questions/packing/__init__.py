"""One packing and its page, as `solve`, `simulate` and `regret` show it."""
