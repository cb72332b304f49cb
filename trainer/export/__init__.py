"""ONNX export, int8 quantization and checkpoints."""
