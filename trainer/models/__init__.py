"""The torch encoders and the classifier network."""
