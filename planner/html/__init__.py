"""Self-contained pages. A template extends `frame.html`, and `frame.render` fills it."""
