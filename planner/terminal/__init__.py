"""Reports for a terminal. Users' text is passed through `printable`, and never read as markup."""
