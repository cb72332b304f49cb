"""A model file taken apart into its encoder and its tables, so that teaching can add to it."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path

import numpy as np
import onnx

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.errors import ModelError
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.metadata import METADATA_KEY, ModelInfo
from desktop.engine.inference.model_files import check_model_file, load_graph
from desktop.engine.inference.model_parts import run_head
from desktop.engine.inference.native_model import NativeModel
from desktop.engine.inference.results import ModelOutput
from desktop.engine.inference.runtime import Session, open_session
from desktop.engine.learning.encoder import Encoder
from desktop.engine.learning.encoder_spec import EncoderSpec, FeatureGroup
from desktop.engine.learning.head_reader import read_head
from desktop.engine.learning.heads import Head
from desktop.engine.learning.onnx_head import assemble_head, assemble_model, strip_head
from desktop.engine.learning.ood import EmbeddingBank


@dataclass(frozen=True)
class BaseModel:
    """Thread-safe."""

    encoder_path: Path
    encoder: Encoder
    """Its `graph` has neither a head nor metadata, and ends with `output_declaration`."""
    output_declaration: bytes
    """A serialized model that only declares the output `features`."""
    spec: EncoderSpec
    head: Head
    bank: EmbeddingBank
    info: ModelInfo

    def predict(self, features: FloatArray) -> ModelOutput:
        """Run the head on the features of one image, (feature_count,)."""
        return run_head(self._head_session, features[None])[0]

    def serialize(self) -> bytes:
        # Concatenated protobuf messages parse as their merger, so the encoder is not parsed again.
        tail = assemble_model(self.output_declaration, self.spec, self.head, self.bank, self.info)
        return b"".join([memoryview(self.encoder.graph)[: -len(self.output_declaration)], tail])

    @cached_property
    def _head_session(self) -> Session:
        return open_session(assemble_head(self.spec, self.head, self.bank, self.info))


def can_extend_model(classifier: Classifier) -> bool:
    """False for another tool's model."""
    return isinstance(classifier.model, NativeModel) and classifier.model.has_features


def load_base_model(path: Path) -> BaseModel:
    """The last result is cached until its file changes, since corrections come one by one."""
    stat = path.stat()
    return _load_base_model(path.resolve(), (stat.st_ino, stat.st_size, stat.st_mtime_ns))


@lru_cache(maxsize=1)
def _load_base_model(path: Path, _file_identity: tuple[int, ...]) -> BaseModel:
    check_model_file(path)
    model = load_graph(path)
    try:
        metadata = {entry.key: entry.value for entry in model.metadata_props}[METADATA_KEY]
        head, bank, embedding_columns = read_head(model.graph)
    except LookupError as error:
        raise ModelError(
            f"{path.name} cannot be a base, since it is not a classifier that Sortsight has "
            "bundled, taught or trained. Teach a new model instead."
        ) from error
    info = ModelInfo.from_json(metadata, path.name)
    strip_head(model.graph)
    outputs = onnx.GraphProto(output=model.graph.output)
    declaration = onnx.ModelProto(graph=outputs).SerializeToString()
    del model.graph.output[:], model.metadata_props[:]
    encoder = Encoder.open(model.SerializeToString() + declaration)
    embedding_slice = slice(int(np.min(embedding_columns)), int(np.max(embedding_columns)) + 1)
    spec = EncoderSpec(
        "base", encoder.input_size_px, (FeatureGroup(encoder.feature_count),), embedding_slice
    )
    return BaseModel(path, encoder, declaration, spec, head, bank, info)
