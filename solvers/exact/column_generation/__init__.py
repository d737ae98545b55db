"""Column generation over whole-host patterns, which gives both packings and a bound."""
