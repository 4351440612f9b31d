"""Flags, recipes and keywords → the typed options of a run."""
