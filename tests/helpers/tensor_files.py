"""Reading safetensors files without the trainer's schemas."""

import json

import safetensors
import safetensors.numpy


def read_raw_tensor_file(path):
    """Return the arrays and the JSON-decoded metadata, each by stored key."""
    with safetensors.safe_open(path, "np") as file:
        metadata = {key: json.loads(text) for key, text in file.metadata().items()}
    return safetensors.numpy.load(path.read_bytes()), metadata


def assert_keeps_keys(written, released):
    """A newer format may add keys, at any depth, and raise `format`."""
    for key, expected in released.items():
        if isinstance(expected, dict):
            assert_keeps_keys(written[key], expected)
        else:
            assert written[key] >= expected if key == "format" else written[key] == expected
