"""Trains Sortsight models with torch and exports them to ONNX."""
