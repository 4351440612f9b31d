"""Hides the union of all that a model, the rules and the finders of contact details find, in every spelling."""
