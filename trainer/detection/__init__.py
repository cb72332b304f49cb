"""Training, export and evaluation of the class-agnostic detectors."""
