"""Whether the guests of lost hosts find new homes."""
