"""The exact solver: the best packing, with a proven bound on each objective. See `driver`.

It imports nothing here, so that the policies can use its parts without loading OR-Tools.
"""
