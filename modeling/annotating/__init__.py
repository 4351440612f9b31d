"""Tools for the people who annotate: `annotate`, `audit`, `select` and the demo."""
