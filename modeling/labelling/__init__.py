"""Asks a language model for labels."""
