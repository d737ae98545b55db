"""The report model, in `blocks.py`, and its renderers for the terminal, HTML, CSV and JSON."""
