import copy

import pytest

from trainer.models.network import ClassifierNetwork
from trainer.reporting.network_summary import describe_optimizer, summarize_layers
from trainer.tasks.catalog import load_task
from trainer.tasks.recipes import Kind


def summarize_network(task_name, kind, **overrides):
    recipe = copy.replace(load_task(task_name).recipes[kind], **overrides)
    network = ClassifierNetwork(recipe, 2 if task_name == "pets" else 3)
    return network, summarize_layers(network.encoder, network.extract_head(), recipe)


def test_classic_network_is_listed_layer_by_layer():
    _, layers = summarize_network("gestures", Kind.CLASSIC)
    assert [(layer.name, layer.output_shape, layer.parameter_count) for layer in layers] == [
        ("InputNormalization", (3, 28, 28), 0),
        ("Conv2d", (16, 28, 28), 1216),
        ("ReLU", (16, 28, 28), 0),
        ("MaxPool2d", (16, 14, 14), 0),
        ("Conv2d", (32, 14, 14), 12_832),
        ("ReLU", (32, 14, 14), 0),
        ("MaxPool2d", (32, 7, 7), 0),
        ("Flatten", (1568,), 0),
        ("Linear", (3,), 4707),
    ]


@pytest.mark.parametrize("kind", [Kind.ACCURATE, Kind.FAST, Kind.CLASSIC])
def test_parameter_counts_add_up_to_the_network(kind):
    network, layers = summarize_network("pets", kind, input_size_px=56)
    parameters = list(network.parameters())
    assert sum(layer.parameter_count for layer in layers) == sum(p.numel() for p in parameters)
    assert sum(layer.parameter_count for layer in layers if layer.is_trained) == sum(
        parameter.numel() for parameter in parameters if parameter.requires_grad
    )


def test_optimizer_is_described_with_its_hyperparameters():
    recipe = load_task("birds").recipes[Kind.CLASSIC]
    assert describe_optimizer(recipe) == "SGD, learning rate 0.01, batch size 64"
