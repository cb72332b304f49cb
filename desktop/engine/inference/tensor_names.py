"""Tensor names of a native model's graph. They are part of the format in docs/model-file.md."""

IMAGE_INPUT = "image"

PROBABILITIES_OUTPUT = "probabilities"
FAMILIARITY_OUTPUT = "familiarity"
EMPTY_SCORE_OUTPUT = "nothing"
FEATURES_OUTPUT = "features"
DETECTOR_OUTPUT = "predictions"

PREDICTION_OUTPUTS = (PROBABILITIES_OUTPUT, FAMILIARITY_OUTPUT, EMPTY_SCORE_OUTPUT)
"""In the order of the fields of `ModelOutput`."""

HEAD_PREFIX = "head/"
"""Starts the name of every node and initializer after `features`, which makes a head separable."""
