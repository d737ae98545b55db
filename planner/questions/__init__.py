"""The questions that several commands ask. Each returns its answer with its caveats applied."""
