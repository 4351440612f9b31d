"""What a run may do around `fit`. Each strategy is one file, and winner.py chooses between two models."""
