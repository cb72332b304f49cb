"""Features of the frozen `large` encoder. It is slow, so each view is encoded only once."""

import hashlib
import io
import itertools
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from desktop.console import show_progress
from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.user_directories import get_cache_directory
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.learning.encoder import Encoder
from desktop.engine.learning.encoder_spec import SIGLIP_BASE
from trainer.models.siglip import SiglipEncoder
from trainer.training.devices import enable_mixed_precision

BATCH_SIZE = 64
CACHE_DTYPE = np.float16
"""Its rounding error is far below that of int8 inference."""


class LargeFeatureExtractor:
    """Runs the exported int8 graph on the CPU, where it is three times as fast as torch.

    The cache is keyed by the pixels, so it also serves a resumed run and later runs.
    """

    def __init__(self, encoder_graph: bytes, device: torch.device) -> None:
        self._encoder_graph, self._device = encoder_graph, device
        name = f"{SIGLIP_BASE.id}-{device.type}-{_compute_digest(encoder_graph)}"
        self._cache_directory = get_cache_directory() / "features" / name

    def extract_feature_matrix(
        self, images: Iterable[ImageArray], image_count: int | None = None
    ) -> FloatArray:
        """Shape (image_count, feature_count). `image_count` is the progress bar's total."""
        size_px = SIGLIP_BASE.input_size_px
        views = (resize_image(image, size_px, size_px) for image in images)
        rows: list[np.ndarray] = []
        with show_progress("Encoding images") as report_progress:
            for batch in itertools.batched(views, BATCH_SIZE, strict=False):
                paths = [self._get_cache_path(view) for view in batch]
                missing = {
                    path: view for path, view in zip(paths, batch, strict=True) if not path.exists()
                }
                if missing:
                    for path, row in zip(
                        missing, self._encode(list(missing.values())), strict=True
                    ):
                        buffer = io.BytesIO()
                        np.save(buffer, row.astype(CACHE_DTYPE))
                        write_atomically(path, buffer.getvalue())
                rows += map(np.load, paths)
                report_progress(len(rows), image_count or len(rows))
        return np.array(rows, np.float32).reshape(-1, SIGLIP_BASE.feature_count)

    def _get_cache_path(self, view: ImageArray) -> Path:
        return self._cache_directory / f"{_compute_digest(view.tobytes())}.npy"

    def _encode(self, views: Sequence[ImageArray]) -> FloatArray:
        if self._device.type == "cpu":
            return self._onnx_encoder.extract_feature_matrix(views)
        with torch.no_grad(), enable_mixed_precision(self._device):
            features = self._torch_encoder(torch.from_numpy(np.stack(views)).to(self._device))
        return np.asarray(features.numpy(force=True))

    @cached_property
    def _onnx_encoder(self) -> Encoder:
        return Encoder.open(self._encoder_graph)

    @cached_property
    def _torch_encoder(self) -> SiglipEncoder:
        return SiglipEncoder().to(self._device).eval()


def _compute_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:24]
