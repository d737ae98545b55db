"""These tests hold the program to what was released: it may add, but not remove or change.

They pin only what the release's manual shows, and the files that users stored. `format-1/written`
has inputs as a user would write them, and `format-1/stored` has files that a release wrote.
A probe is a function that observes the program. `record.py` saves what it sees of the release,
and the tests compare that with what it sees now.
"""
