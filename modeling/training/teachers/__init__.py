"""The models that label a run's unlabelled text."""
