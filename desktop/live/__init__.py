"""The live pipeline: frame capture, event detection and outputs. Imports neither Qt nor torch."""
