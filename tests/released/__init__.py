"""These tests hold the program to what was released: it may add, but not remove or change.

`format-1/written` has inputs as a user would write them. `record.py` makes the rest of `format-1`.
A probe is a function that observes the program. `record.py` saves what it sees of the release,
and the tests compare that with what it sees now.
"""
