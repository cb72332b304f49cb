import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.imaging.resizing import resize_image

COLOR = (9, 120, 250)


@given(st.integers(1, 900), st.integers(1, 900), st.integers(1, 250))
def test_resize_has_requested_shape_and_preserves_color(height, width, output_width):
    image = np.full((height, width, 3), COLOR, np.uint8)
    resized = resize_image(image, output_width, output_width + 1)
    assert resized.shape == (output_width + 1, output_width, 3)
    assert (resized == COLOR).all()
