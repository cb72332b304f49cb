from desktop.engine.inference.metadata import ModelCard, ModelInfo
from desktop.engine.inference.summary import summarize_model


def test_sizes_and_accuracies_are_formatted_with_units():
    card = ModelCard(licence="MIT", accuracy={"validation": 0.9634, "test": 1})
    summary = summarize_model(ModelInfo(("cat", "dog"), 224, 160, card=card), 28_140_000)
    assert (summary.file_size, summary.input_size) == ("28.1 MB", "224 x 160 px")
    assert summary.accuracies == ("96.3% validation", "100.0% test")
    assert summary.license == "MIT"
