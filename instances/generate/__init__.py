"""The generator of random clouds."""
