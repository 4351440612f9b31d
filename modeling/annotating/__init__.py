"""Tools for the people who annotate: `audit`, `select` and the demo."""
