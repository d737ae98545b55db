"""Study files: a base instance, and the scenarios that change it."""
