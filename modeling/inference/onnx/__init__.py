"""Writing a tagger for ONNX Runtime, and running it there."""
