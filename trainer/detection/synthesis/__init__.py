"""Generation of training scenes with boxes. Probabilities and ranges are hand-chosen."""
