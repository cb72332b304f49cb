"""Classification of files that reuses an encoder's stored features, and so runs only the head."""

import hashlib
import threading
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import batched, chain
from pathlib import Path

import numpy as np

from desktop.engine.common.arrays import FloatArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.common.errors import ImageError
from desktop.engine.common.file_system import compute_file_digest
from desktop.engine.inference.boxes import Box
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.input_image import InputImage
from desktop.engine.inference.main_object import MainObject, find_main_object, select_view
from desktop.engine.inference.model_parts import ModelParts, run_head
from desktop.engine.inference.native_model import NativeModel
from desktop.engine.inference.results import ModelOutput, Result, Status
from desktop.engine.review.blob_cache import BlobCache
from desktop.engine.review.view_cache import (
    ImageViews,
    ViewCache,
    compute_file_key,
    open_view_database,
)

BATCH_SIZE = 128
"""Amortizes reading a head's weights. The large encoder's features take 2.4 MB per batch."""


class _CacheMiss(Exception):
    """`select_view` asked for something that is not stored."""


@dataclass(frozen=True, slots=True)
class _Lookup:
    views: ImageViews
    outputs: dict[bool, ModelOutput]
    """The head's output for each of `views.features`."""
    result: Result | None
    """None unless the stored views suffice."""


class CachedClassifier:
    """Gives the results of `Classifier.classify`. Thread-safe; call it on worker threads.

    For a model without `features`, it stores nothing and classifies every file.
    """

    def __init__(self, classifier: Classifier) -> None:
        self.has_features = False
        model = classifier.model
        if isinstance(model, NativeModel) and model.has_features:
            self.has_features = True
            classifier = replace(classifier, model=replace(model, returns_features=True))
        self.classifier = classifier
        self._parts_lock = threading.Lock()

    def classify_files(self, paths: Iterable[Path]) -> Generator[Result]:
        """Yield a result per file, in order, and store whatever had to be computed."""
        with self.open_cache() as cache:
            if cache is None:
                yield from parallel_map(self.classifier.classify, paths)
                return
            with closing(self._look_up_views(cache, paths)) as batches:
                lookups = chain.from_iterable(batches)
                yield from parallel_map(partial(self._complete_lookup, cache), lookups)

    def read_cached_results(self, paths: Iterable[Path]) -> Generator[list[Result | None]]:
        """Yield batches of results, with None for a file that would have to be decoded."""
        with self.open_cache() as cache:
            if cache is not None:
                with closing(self._look_up_views(cache, paths)) as batches:
                    yield from ([lookup.result for lookup in batch] for batch in batches)

    def extract_features(self, paths: Iterable[Path]) -> Generator[FloatArray | None]:
        """Yield each file's features, or None if it is unreadable. Requires `has_features`."""
        with self.open_cache() as cache:
            for batch in batched(paths, BATCH_SIZE, strict=False):
                images = cache.read_views(batch) if cache else list(map(ImageViews, batch))
                cached_features = [image.preferred_features for image in images]
                missing_images = [image for image in images if not image.features]
                encode_image = partial(self._encode_whole_image, cache)
                with closing(parallel_map(encode_image, missing_images)) as computed_features:
                    for features in cached_features:
                        yield next(computed_features) if features is None else features

    @contextmanager
    def open_cache(self) -> Iterator[ViewCache | None]:
        """Yield None if the model's encoder cannot be identified."""
        with closing(open_view_database()) as database:
            if self.has_features and (digest := self._get_encoder_digest(database)):
                encoder_key = digest + self.classifier.provider.encode()
                yield ViewCache(database, encoder_key, self._framing_key)
            else:
                yield None

    def _get_encoder_digest(self, database: BlobCache) -> bytes | None:
        """Stored too: parsing a large model would delay a new directory's first result by 0.3 s."""
        model_key = compute_file_key(self.classifier.path, self.classifier.info.to_json().encode())
        digest = database.read_values([model_key]).get(model_key)
        if digest is None and model_key and (parts := self._get_parts()):
            digest = parts.encoder_digest
            database.write_values({model_key: digest})
        return digest

    def _get_parts(self) -> ModelParts | None:
        with self._parts_lock:
            return self._parts

    @cached_property
    def _parts(self) -> ModelParts | None:
        return ModelParts.load(self.classifier.path, self.classifier.model.session)

    @cached_property
    def _framing_key(self) -> bytes:
        info = self.classifier.info
        if info.crop_policy == "never":
            return b""
        detector_digest = compute_file_digest(self.classifier.detector.path)
        return hashlib.sha256(f"{info.mode} {detector_digest}".encode()).digest()[:8]

    def _look_up_views(self, cache: ViewCache, paths: Iterable[Path]) -> Generator[list[_Lookup]]:
        """Only the head runs on the worker threads, where it does not compete for the GIL."""
        batches = map(cache.read_views, batched(paths, BATCH_SIZE, strict=False))
        with closing(parallel_map(self._run_head, batches)) as processed_batches:
            for batch in processed_batches:
                yield [
                    _Lookup(views, outputs, self._select_cached_result(views, outputs))
                    for views, outputs in batch
                ]

    def _run_head(
        self, images: Sequence[ImageViews]
    ) -> list[tuple[ImageViews, dict[bool, ModelOutput]]]:
        rows = [features for image in images for features in image.features.values()]
        parts = self._get_parts() if rows else None
        outputs = iter(run_head(parts.head_session, np.stack(rows)) if parts else ())
        return [(image, dict(zip(image.features, outputs, strict=False))) for image in images]

    def _select_cached_result(
        self, views: ImageViews, outputs: dict[bool, ModelOutput]
    ) -> Result | None:
        def get_object() -> MainObject | None:
            if not views.is_object_known:
                raise _CacheMiss
            return views.main_object

        def get_output(box: Box | None) -> ModelOutput:
            if (output := outputs.get(box is not None)) is None:
                raise _CacheMiss
            return output

        try:
            _, output = select_view(self.classifier.info, get_object, get_output)
        except _CacheMiss:
            return None
        return self.classifier.apply_thresholds(output, views.path)

    def _complete_lookup(self, cache: ViewCache, lookup: _Lookup) -> Result:
        """Decode the file, and encode only the views that are missing."""
        if lookup.result:
            return lookup.result
        classifier, views = self.classifier, lookup.views

        def find_object() -> MainObject | None:
            # Repeated even if it is stored, because it sets the resolution that a crop is taken at.
            views.main_object = find_main_object(classifier.detector, image)
            views.is_object_known = True
            return views.main_object

        def run_on_view(box: Box | None) -> ModelOutput:
            return lookup.outputs.get(box is not None) or self._encode_view(views, image, box)

        try:
            image = self._open_image(views.path)
            _, output = select_view(classifier.info, find_object, run_on_view)
        except ImageError as error:
            return Result(Status.ERROR, path=views.path, error=error.reason)
        cache.write_views(views)
        return classifier.apply_thresholds(output, views.path)

    def _encode_whole_image(self, cache: ViewCache | None, views: ImageViews) -> FloatArray | None:
        with suppress(ImageError):
            self._encode_view(views, self._open_image(views.path), None)
            if cache:
                cache.write_views(views)
        return views.preferred_features

    def _open_image(self, path: Path) -> InputImage:
        return InputImage(path, self.classifier.min_decode_side_px, self.classifier.info.mode)

    def _encode_view(self, views: ImageViews, image: InputImage, box: Box | None) -> ModelOutput:
        output = self.classifier.run_inference(image.crop_object(box))
        assert output.features is not None
        views.features[box is not None] = output.features
        return output
