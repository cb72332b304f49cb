"""Safetensors files whose metadata is a `Document`, with one JSON string per field."""

import json
from pathlib import Path

import msgspec
import safetensors
import safetensors.torch
from torch import Tensor

from desktop.engine.common.file_system import write_atomically
from trainer.storage.documents import Document, convert_document, translate_parse_errors


def read_tensor_file[T: Document](path: Path, schema: type[T]) -> tuple[dict[str, Tensor], T]:
    with translate_parse_errors(path, safetensors.SafetensorError):
        with safetensors.safe_open(path, "pt") as file:
            fields = {key: json.loads(text) for key, text in (file.metadata() or {}).items()}
        metadata = convert_document(fields, schema, path)
        # Loaded from bytes: a memory-mapped file could not be replaced on Windows.
        return safetensors.torch.load(path.read_bytes()), metadata


def write_tensor_file(path: Path, tensors: dict[str, Tensor], metadata: Document) -> None:
    fields = {key: json.dumps(value) for key, value in msgspec.to_builtins(metadata).items()}
    write_atomically(path, safetensors.torch.save(tensors, fields))
