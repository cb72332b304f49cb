"""Runs, devices and the training loop."""
