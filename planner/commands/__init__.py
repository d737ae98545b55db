"""One folder for each command: its options, its analysis, its report and the view of that."""
