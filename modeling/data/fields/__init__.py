"""Fields: types that have one value, or a list of values, for a whole document."""
