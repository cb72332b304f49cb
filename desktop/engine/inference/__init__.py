"""Model files, their metadata, and the classifier that runs them."""
