"""Annotated files → splits, and passages → examples and batches."""
