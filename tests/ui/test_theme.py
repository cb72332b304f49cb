from itertools import combinations, product

import numpy as np
import pytest
from PySide6.QtGui import QColor
from skimage.color import deltaE_cie76, rgb2lab

from desktop.ui.theme import (
    DARK_COLORS,
    DISPLAY_GAMMA,
    LABEL_COLORS,
    LIGHT_COLORS,
    compute_luminance,
    get_contrasting_text_color,
    get_label_color,
)

# Dichromacy simulation in linear RGB (Viénot, Brettel and Mollon's projection).
COLOR_VISION_MATRICES = {
    "trichromacy": np.eye(3),
    "protanopia": [[0.112, 0.888, 0], [0.112, 0.888, 0], [0.004, -0.004, 1]],
    "deuteranopia": [[0.293, 0.707, 0], [0.293, 0.707, 0], [-0.022, 0.022, 1]],
}
MIN_DELTA_E = 12
"""About five times the just-noticeable difference in CIE76."""
WCAG_AA_CONTRAST_RATIO = 4.5


def compute_contrast_ratio(foreground, background):
    darker, lighter = sorted(compute_luminance(QColor(color)) for color in (foreground, background))
    return (lighter + 0.05) / (darker + 0.05)


@pytest.mark.parametrize("vision_type", COLOR_VISION_MATRICES)
def test_label_colors_are_distinct_under_color_vision_deficiency(vision_type):
    linear_rgb = np.array([QColor(color).getRgbF()[:3] for color in LABEL_COLORS]) ** DISPLAY_GAMMA
    simulated_rgb = (linear_rgb @ np.transpose(COLOR_VISION_MATRICES[vision_type])).clip(0, 1)
    lab_colors = rgb2lab(simulated_rgb ** (1 / DISPLAY_GAMMA))

    assert min(deltaE_cie76(*pair) for pair in combinations(lab_colors, 2)) > MIN_DELTA_E


@pytest.mark.parametrize("colors", [LIGHT_COLORS, DARK_COLORS])
def test_text_colors_meet_wcag_contrast_ratio(colors):
    foregrounds = (colors.text, colors.muted, colors.good, colors.warning, colors.danger)
    pairs = list(product(foregrounds, (colors.window, colors.surface)))
    pairs += [(colors.on_accent, colors.accent), (colors.muted, colors.accent_soft)]
    pairs += [(get_contrasting_text_color(QColor(color)), color) for color in LABEL_COLORS]

    assert min(compute_contrast_ratio(*pair) for pair in pairs) >= WCAG_AA_CONTRAST_RATIO


def test_label_color_depends_on_index_and_differs_from_unsure_color():
    labels = [f"fruit {index}" for index in range(83)]
    label_colors = [get_label_color(label, labels) for label in labels]

    assert get_label_color("fruit 2", labels) == get_label_color("fruit 2", labels[:3])
    assert get_label_color(None, labels) not in label_colors
