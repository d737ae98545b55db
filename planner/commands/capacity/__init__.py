"""How many more guests fit."""
