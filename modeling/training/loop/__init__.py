"""Trains one model. Nothing here knows of a strategy."""
