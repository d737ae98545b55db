"""The real Nova, as the judge of the replay. See README.md."""
