"""From an instance on which a policy loses to the smallest one on which it still does."""
