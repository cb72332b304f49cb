"""Event outputs. Each is one module with a config class, and one entry in `registry`."""
