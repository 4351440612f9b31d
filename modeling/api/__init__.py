"""The public face: `Tagger` and `train`."""
