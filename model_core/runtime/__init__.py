"""The step interface, and its ONNX Runtime backend."""
