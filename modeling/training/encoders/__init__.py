"""The model that a run starts from: its encoders, its tiers, and what it takes from a trained tagger."""
