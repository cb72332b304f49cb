"""Occlusion saliency: a heat map computed from forward passes on masked images."""

from collections.abc import Callable
from contextlib import closing

import cv2
import numpy as np

from desktop.engine.common.arrays import FloatArray, ImageArray
from desktop.engine.common.concurrency import parallel_map
from desktop.engine.imaging.resizing import resize_image
from desktop.engine.inference.classifier import Classifier
from desktop.engine.inference.cropping import crop_object
from desktop.engine.inference.input_image import ImageSource, InputImage
from desktop.engine.inference.results import ModelOutput

GRID_SIDE_CELLS = 9
WINDOW_SIDE_CELLS = 3
"""A window a third as wide as the image has 49 positions, which cost 98 forward passes."""
STRIDE_CELLS_BY_KIND = {"large": 2}
"""A slow model's window moves further, which leaves 32 forward passes. The default is 1."""
MAX_SHORT_SIDE_PX = 252
"""A multiple of the grid size just above common input sizes, so that masking stays cheap."""
MIN_SCORE_RANGE = 1e-6
"""Avoids a division by zero if no window changes the score."""
MIN_PROBABILITY = 1e-38
"""Near the smallest normal float32. Keeps the logarithm finite."""
OVERLAY_OPACITY = 0.5


def render_saliency(
    classifier: Classifier,
    source: ImageSource,
    display_image: ImageArray,
    label: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> ImageArray:
    """Overlay the saliency of the view that `classify(source)` answers for on `display_image`.

    `display_image` shows `source` in RGB, at any size. Outside a crop, the saliency is 0.
    """
    image = InputImage(source, classifier.min_decode_side_px, classifier.info.mode)
    box, _ = classifier.select_view(image)
    saliency = compute_occlusion_saliency(classifier, image.crop_object(box), label, on_progress)
    if box is None:
        return overlay_saliency(display_image, saliency)
    rendered = overlay_saliency(display_image, np.zeros((1, 1), np.float32))
    crop = crop_object(rendered, box, image.mode)
    crop[:] = overlay_saliency(crop_object(display_image, box, image.mode), saliency)
    return rendered


def compute_occlusion_saliency(
    classifier: Classifier,
    image: ImageArray,
    label: str | None = None,
    on_progress: Callable[[int, int], None] | None = None,
) -> FloatArray:
    """Return the evidence for `label` (default: top-1), of shape (height, width), from 0 to 1.

    A window scores the log odds with only that window visible, minus those with it occluded.
    `on_progress(completed, total)` may raise `Cancelled`.
    """
    height, width = image.shape[:2]
    scale = min(1.0, MAX_SHORT_SIDE_PX / min(height, width))
    resized = resize_image(image, round(width * scale), round(height * scale))
    top_index = int(classifier.run_inference(resized).probabilities.argmax())
    labels = classifier.info.labels
    label_index = labels.index(label) if label in labels else top_index
    border = np.concatenate([resized[0], resized[-1], resized[:, 0], resized[:, -1]])
    background = np.median(border, axis=0).astype(np.float32)

    def score_mask(cell_mask: FloatArray) -> float:
        mask = cv2.resize(cell_mask, resized.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        masked_image = (background + (resized - background) * mask[..., None]).astype(np.uint8)
        return _compute_log_odds(classifier.run_inference(masked_image), label_index)

    stride_cells = STRIDE_CELLS_BY_KIND.get(classifier.info.card.encoder_kind, 1)
    window_masks = _make_window_masks(stride_cells)
    masks = [*window_masks, *(1 - window_masks)]
    scores = []
    with closing(parallel_map(score_mask, masks)) as pending_scores:
        for score in pending_scores:
            scores.append(score)
            if on_progress:
                on_progress(len(scores), len(masks))
    isolated_scores, occluded_scores = np.split(np.array(scores), 2)
    grid = np.tensordot(isolated_scores - occluded_scores, window_masks, 1)
    grid = grid / window_masks.sum(axis=0)
    grid = (grid - grid.min()) / max(np.ptp(grid), MIN_SCORE_RANGE)
    saliency = cv2.resize(grid.astype(np.float32), (width, height), interpolation=cv2.INTER_CUBIC)
    return np.asarray(saliency.clip(0, 1), dtype=np.float32)


def overlay_saliency(image: ImageArray, saliency: FloatArray) -> ImageArray:
    """Blend an RGB image with the inferno color map: dark for 0, bright yellow for 1.

    `saliency` is resized to the image.
    """
    saliency = np.asarray(cv2.resize(saliency, image.shape[1::-1]), np.float32)
    bgr_heat_map = cv2.applyColorMap((saliency * 255).astype(np.uint8), cv2.COLORMAP_INFERNO)
    heat_map = cv2.cvtColor(bgr_heat_map, cv2.COLOR_BGR2RGB)
    return np.asarray(cv2.addWeighted(image, 1 - OVERLAY_OPACITY, heat_map, OVERLAY_OPACITY, 0))


def _make_window_masks(stride_cells: int) -> FloatArray:
    """Return one 0/1 mask per window position, of shape (position_count, grid side, grid side)."""
    offsets = range(GRID_SIDE_CELLS - WINDOW_SIDE_CELLS + 1)
    masks = np.zeros((len(offsets), len(offsets), GRID_SIDE_CELLS, GRID_SIDE_CELLS), np.float32)
    for top in offsets:
        for left in offsets:
            masks[top, left, top : top + WINDOW_SIDE_CELLS, left : left + WINDOW_SIDE_CELLS] = 1
    return masks[::stride_cells, ::stride_cells].reshape(-1, GRID_SIDE_CELLS, GRID_SIDE_CELLS)


def _compute_log_odds(output: ModelOutput, label_index: int) -> float:
    """Log odds against the mean of the other labels, which vary even if the softmax saturates."""
    log_probabilities = np.log(np.maximum(output.probabilities.astype(np.float64), MIN_PROBABILITY))
    return float(log_probabilities[label_index] - np.delete(log_probabilities, label_index).mean())
