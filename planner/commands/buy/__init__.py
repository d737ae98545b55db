"""What to buy for an order or for growth."""
