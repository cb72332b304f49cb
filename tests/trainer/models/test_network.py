import copy

import pytest
import torch

from desktop.engine import SortsightError
from trainer.models.encoders import build_encoder
from trainer.models.network import ClassifierNetwork
from trainer.models.state_dicts import (
    convert_from_stored_keys,
    convert_to_stored_keys,
    extract_trained_state,
)
from trainer.tasks.catalog import load_task
from trainer.tasks.recipes import Kind


def load_small_recipe(task_name, kind):
    return copy.replace(load_task(task_name).recipes[kind], input_size_px=56)


@pytest.mark.parametrize(
    ("task_name", "class_count", "expected_count"),
    [
        ("garbage", 6, 1792 + 73_856 + 295_168 + 811_360 + 1_622_528 + 131_328 + 32_896 + 774),
        ("gestures", 3, 1216 + 12_832 + 4707),
        ("birds", 2, 448 + 1160 + 16_416 + 66),
        ("pets", 2, 896 + 3_936_384 + 129),
    ],
)
def test_classic_network_has_expected_parameter_count(task_name, class_count, expected_count):
    network = ClassifierNetwork(load_task(task_name).recipes[Kind.CLASSIC], class_count)
    assert sum(parameter.numel() for parameter in network.parameters()) == expected_count


@pytest.mark.parametrize(
    ("kind", "overrides", "version_1_modules"),
    [
        (Kind.ACCURATE, {}, {"backbone"}),
        (Kind.FAST, {"anchor_weight": 0}, {"backbone", "narrow"}),
        (Kind.FAST, {"optimizer_name": "ridge"}, {"early", "middle", "late"}),
        (Kind.CLASSIC, {}, {"1", "4"}),
    ],
)
def test_encoder_matches_its_spec_and_keeps_version_1_keys(kind, overrides, version_1_modules):
    network = ClassifierNetwork(copy.replace(load_small_recipe("gestures", kind), **overrides), 3)
    output = network(torch.zeros(2, 56, 56, 3, dtype=torch.uint8))
    assert output.features.shape == (2, network.encoder.spec.feature_count)
    state = extract_trained_state(network)
    stored_state = convert_to_stored_keys(state)
    assert {".".join(key.split(".")[:2]) for key in stored_state} == {
        "linear.weight",
        "linear.bias",
        *(f"encoder.{name}" for name in version_1_modules),
    }
    assert list(convert_from_stored_keys(stored_state)) == list(state)


def test_kernel_head_loads_and_keeps_version_1_keys():
    stored_state = {
        "kernel.columns": torch.arange(4),
        "kernel.mean": torch.zeros(4),
        "kernel.scale": torch.ones(4),
        "kernel.centres": torch.eye(4)[:2],
        "kernel.basis": torch.eye(2),
        "linear.weight": torch.arange(6.0).reshape(3, 2),
        "linear.bias": torch.ones(3),
    }
    network = ClassifierNetwork(load_small_recipe("gestures", Kind.CLASSIC), 3)
    network.load_trained_state(convert_from_stored_keys(stored_state))
    saved_state = convert_to_stored_keys(extract_trained_state(network))
    assert all(torch.equal(saved_state[key], tensor) for key, tensor in stored_state.items())
    with torch.no_grad():
        output = network(torch.full((1, 56, 56, 3), 200, dtype=torch.uint8))
    numpy_logits = network.extract_head().compute_logits(output.features.numpy())
    assert numpy_logits == pytest.approx(output.logits.numpy(), abs=1e-5)


def test_unknown_stored_tensor_is_rejected():
    network = ClassifierNetwork(load_small_recipe("gestures", Kind.CLASSIC), 3)
    with pytest.raises(SortsightError, match=r"encoder\.renamed\.weight"):
        network.load_trained_state({"encoder.renamed.weight": torch.zeros(1)})


def test_unknown_layer_is_named():
    recipe = copy.replace(load_small_recipe("gestures", Kind.CLASSIC), layers=("gelu",))
    with pytest.raises(SortsightError, match=r"`layers`.*'gelu'"):
        build_encoder(recipe)
