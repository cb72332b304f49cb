"""ONNX classifiers exported by other tools."""
