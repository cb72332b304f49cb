"""Camera effects that need OpenCV. Those that run on the training device are in photometric.py."""

import cv2
import numpy as np

from desktop.engine.common.arrays import ImageArray
from trainer.detection.synthesis.raster import blend_images
from trainer.detection.synthesis.sampling import Sampler


def degrade_image(sampler: Sampler, image: ImageArray) -> ImageArray:
    """Apply defocus or motion blur, a lower resolution and compression, each at random."""
    height, width = image.shape[:2]
    if sampler.bernoulli(0.15):
        length_px = sampler.integer(2, 9)
        image = np.asarray(
            cv2.blur(image, sampler.choice(((length_px | 1, 1), (1, length_px | 1))))
        )
    elif sampler.bernoulli(0.3):
        image = np.asarray(cv2.GaussianBlur(image, (5, 5), sampler.uniform(0.4, 1.2)))
    if sampler.bernoulli(0.25):
        scale = sampler.choice((1, 1, sampler.uniform(0.5, 1)))
        reduced = cv2.resize(image, None, fx=scale, fy=scale)
        _, data = cv2.imencode(".jpg", reduced, [cv2.IMWRITE_JPEG_QUALITY, sampler.integer(25, 90)])
        decoded = cv2.imdecode(data, cv2.IMREAD_COLOR)
        assert decoded is not None
        image = np.asarray(cv2.resize(decoded, (width, height)))
    return image


def darken_skin(sampler: Sampler, image: ImageArray) -> ImageArray:
    """Darken reddish pixels, since most of the photographed hands are light."""
    red, green, _ = cv2.split(image)
    mask = cv2.blur(cv2.convertScaleAbs(cv2.subtract(red, green), alpha=12), (3, 3))
    gains = sampler.uniform(0.35, 0.8) ** np.array([1, 1.15, 1.25])
    return blend_images(image, np.asarray(cv2.transform(image, np.diag(gains))), mask)
