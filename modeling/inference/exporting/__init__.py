"""Writes a tagger for ONNX Runtime, and checks the result."""
