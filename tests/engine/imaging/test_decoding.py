import io
import os
import struct
import zlib

import numpy as np
import pillow_heif
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageCms, ImageOps
from skimage import data

from desktop.engine import ImageError
from desktop.engine.imaging import decoding
from desktop.engine.imaging.decoding import read_image
from desktop.engine.imaging.resizing import resize_image

pillow_heif.register_heif_opener()
DEFAULT_PILLOW_LIMIT = 89_478_485
REFERENCE_IMAGE = resize_image(data.coffee(), 96, 64)
PIL_IMAGE = Image.fromarray(REFERENCE_IMAGE)
SECOND_FRAME_OPTIONS = {"save_all": True, "append_images": [ImageOps.invert(PIL_IMAGE)]}
VARIANTS = {
    "jpeg": (PIL_IMAGE, "JPEG", {"quality": 95}),
    "progressive": (PIL_IMAGE, "JPEG", {"quality": 95, "progressive": True}),
    "cmyk": (PIL_IMAGE.convert("CMYK"), "JPEG", {"quality": 95}),
    "mpo": (PIL_IMAGE, "MPO", {"quality": 95, **SECOND_FRAME_OPTIONS}),
    "png": (PIL_IMAGE, "PNG", {}),
    "palette": (PIL_IMAGE.quantize(), "PNG", {}),
    "opaque alpha": (PIL_IMAGE.convert("RGBA"), "PNG", {}),
    "webp": (PIL_IMAGE, "WEBP", {"quality": 95}),
    "animated webp": (PIL_IMAGE, "WEBP", {"quality": 95, **SECOND_FRAME_OPTIONS}),
    "avif": (PIL_IMAGE, "AVIF", {"quality": 95}),
    "heic": (PIL_IMAGE, "HEIF", {"quality": 95}),
    "tiff": (PIL_IMAGE, "TIFF", {}),
    "lzw tiff": (PIL_IMAGE, "TIFF", {"compression": "tiff_lzw"}),
    "lab tiff": (PIL_IMAGE.convert("LAB"), "TIFF", {}),
    "bmp": (PIL_IMAGE, "BMP", {}),
    "gif": (PIL_IMAGE, "GIF", {}),
    "animated gif": (PIL_IMAGE, "GIF", SECOND_FRAME_OPTIONS),
}


def encode_image(image, image_format, options):
    file = io.BytesIO()
    image.copy().save(file, image_format, **options)
    return file.getvalue()


ENCODED_FILES = {name: encode_image(*variant) for name, variant in VARIANTS.items()}


@pytest.fixture(scope="module")
def decode_bytes(tmp_path_factory):
    path = tmp_path_factory.mktemp("images") / "写真 é.JPG"

    def decode_bytes(content, min_side_px=None, **options):
        path.write_bytes(content)
        return read_image(path, min_side_px, **options)

    return decode_bytes


def compute_mean_error(image, expected):
    assert image.shape == expected.shape
    return np.abs(image.astype(int) - expected).mean()


@pytest.mark.parametrize("variant", ENCODED_FILES)
def test_every_format_decodes_regardless_of_suffix(decode_bytes, variant):
    assert compute_mean_error(decode_bytes(ENCODED_FILES[variant]), REFERENCE_IMAGE) < 5


@pytest.mark.parametrize("variant", ENCODED_FILES)
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("retained_fraction", [0, 0.01, 0.3, 0.6, 0.95])
def test_truncated_file_raises_image_error(decode_bytes, variant, retained_fraction):
    with pytest.raises(ImageError, match=r"empty|cut off|not a JPEG"):
        decode_bytes(
            ENCODED_FILES[variant][: int(len(ENCODED_FILES[variant]) * retained_fraction)], 16
        )


@pytest.mark.parametrize("variant", ["jpeg", "progressive", "png", "gif"])
def test_zero_padded_partial_download_raises_image_error(decode_bytes, variant):
    half_size = len(ENCODED_FILES[variant]) // 2
    with pytest.raises(ImageError, match="cut off"):
        decode_bytes(ENCODED_FILES[variant][:half_size] + bytes(half_size))


@pytest.mark.parametrize("variant", ["jpeg", "mpo", "png"])
def test_trailing_motion_photo_data_is_ignored(decode_bytes, variant):
    assert (
        compute_mean_error(
            decode_bytes(ENCODED_FILES[variant] + b"\0\0\0\x18ftypmp42 a motion photo"),
            REFERENCE_IMAGE,
        )
        < 5
    )


SAMSUNG_TRAILER = b"\0\0\x01\x0a\x0e\0\0\0Image_UTC_Data1600000000000SEFT"
JPEG_OPTIONS = [{}, {"optimize": True}, {"progressive": True}, {"restart_marker_rows": 1}]
TRAILERS = [b"", bytes(500), SAMSUNG_TRAILER, np.random.default_rng(0).bytes(9000) + b"\xff\xd9."]


@pytest.mark.parametrize("trailer", TRAILERS, ids=len)
@pytest.mark.parametrize("options", JPEG_OPTIONS, ids=str)
def test_jpeg_without_end_marker_equals_the_complete_file(decode_bytes, options, trailer):
    content = encode_image(PIL_IMAGE, "JPEG", options)
    assert np.array_equal(decode_bytes(content[:-2] + trailer), decode_bytes(content))


def test_jpeg_with_half_an_end_marker_equals_the_complete_file(decode_bytes):
    content = encode_image(PIL_IMAGE, "JPEG", {})
    assert np.array_equal(decode_bytes(content[:-1]), decode_bytes(content))


def test_png_without_end_chunk_equals_the_complete_file(decode_bytes):
    assert np.array_equal(decode_bytes(ENCODED_FILES["png"][:-12]), REFERENCE_IMAGE)


@given(st.sampled_from(JPEG_OPTIONS), st.sampled_from(TRAILERS[:3]), st.floats(0.1, 0.95))
def test_jpeg_with_missing_data_raises_image_error(decode_bytes, options, trailer, fraction):
    content = encode_image(PIL_IMAGE, "JPEG", options | {"quality": 95})
    with pytest.raises(ImageError, match="cut off"):
        decode_bytes(content[: int(len(content) * fraction)] + trailer)


@pytest.mark.parametrize(
    ("options", "marker"),
    [({"restart_marker_rows": 1}, b"\xff\xd2"), ({"progressive": True}, b"\xff\xda")],
)
def test_jpeg_truncated_at_a_marker_raises_image_error(decode_bytes, options, marker):
    content = encode_image(PIL_IMAGE, "JPEG", options)
    with pytest.raises(ImageError, match="cut off"):
        decode_bytes(content[: content.rindex(marker)])


@given(st.sampled_from(list(ENCODED_FILES)), st.integers(0, 400), st.binary(min_size=1, max_size=3))
def test_corrupt_bytes_give_an_array_or_an_image_error(decode_bytes, variant, offset, noise):
    content = ENCODED_FILES[variant]
    try:
        image = decode_bytes(content[:offset] + noise + content[offset + len(noise) :], 16)
    except ImageError as error:
        assert error.reason.endswith(".")
    else:
        assert (image.dtype, image.shape[2]) == (np.uint8, 3)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation_is_applied(decode_bytes, image_format, orientation):
    stored_image = {
        1: REFERENCE_IMAGE,
        2: REFERENCE_IMAGE[:, ::-1],
        3: REFERENCE_IMAGE[::-1, ::-1],
        4: REFERENCE_IMAGE[::-1],
        5: REFERENCE_IMAGE.swapaxes(0, 1),
        6: np.rot90(REFERENCE_IMAGE),
        7: REFERENCE_IMAGE[::-1, ::-1].swapaxes(0, 1),
        8: np.rot90(REFERENCE_IMAGE, -1),
    }[orientation]
    exif = Image.Exif()
    exif[0x0112] = orientation
    options = {"exif": exif.tobytes()} | ({} if image_format == "TIFF" else {"quality": 90})
    assert (
        compute_mean_error(
            decode_bytes(encode_image(Image.fromarray(stored_image), image_format, options)),
            REFERENCE_IMAGE,
        )
        < 6
    )


def test_corrupt_exif_and_icc_profile_are_ignored(decode_bytes):
    options = {"quality": 95, "exif": b"Exif\0\0II*\0\xff\xff\xff", "icc_profile": b"nonsense"}
    assert (
        compute_mean_error(decode_bytes(encode_image(PIL_IMAGE, "JPEG", options)), REFERENCE_IMAGE)
        < 5
    )


@pytest.mark.parametrize(
    ("image_format", "dtype", "white_level"),
    [
        ("PNG", "u1", 255),
        ("PNG", "<u2", 65535),
        ("TIFF", ">u2", 65535),
        ("TIFF", "i4", 65535),
        ("TIFF", "f4", 1),
    ],
)
def test_grayscale_of_any_bit_depth_is_rescaled_to_8_bits(
    decode_bytes, image_format, dtype, white_level
):
    gray = np.asarray(PIL_IMAGE.convert("L"))
    high_bit_depth_image = Image.fromarray((gray.astype(float) * white_level / 255).astype(dtype))
    assert (
        compute_mean_error(
            decode_bytes(encode_image(high_bit_depth_image, image_format, {})),
            np.dstack([gray] * 3),
        )
        == 0
    )


@pytest.mark.parametrize(
    ("mode", "image_format", "options"),
    [
        ("RGBA", "PNG", {}),
        ("LA", "PNG", {}),
        ("RGBA", "WEBP", {}),
        ("P", "GIF", {"transparency": 0}),
        ("RGB", "PNG", {"transparency": (0, 0, 0)}),
        ("I;16", "PNG", {"transparency": 0}),
    ],
)
def test_transparency_is_composited_over_white(decode_bytes, mode, image_format, options):
    assert decode_bytes(encode_image(Image.new(mode, (8, 8)), image_format, options)).min() == 255


def test_icc_profile_is_applied(decode_bytes):
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"____").replace(b"bXYZ", b"rXYZ").replace(b"____", b"bXYZ")
    stored_image = Image.fromarray(REFERENCE_IMAGE[..., ::-1])
    assert (
        compute_mean_error(
            decode_bytes(encode_image(stored_image, "PNG", {"icc_profile": swapped})),
            REFERENCE_IMAGE,
        )
        < 1
    )
    assert (
        compute_mean_error(
            decode_bytes(encode_image(PIL_IMAGE, "PNG", {"icc_profile": srgb})), REFERENCE_IMAGE
        )
        == 0
    )


@given(st.integers(8, 700), st.integers(8, 700), st.integers(1, 224))
def test_small_jpeg_equals_its_lossless_copy(decode_bytes, width_px, height_px, min_side_px):
    pixels = np.random.default_rng(0).integers(0, 256, (height_px, width_px, 3), np.uint8)
    jpeg, png = io.BytesIO(), io.BytesIO()
    Image.fromarray(pixels).save(jpeg, "JPEG")
    Image.open(jpeg).save(png, "PNG", compress_level=0)
    assert np.array_equal(*(decode_bytes(file.getvalue(), min_side_px) for file in (jpeg, png)))


def test_reduced_jpeg_equals_pillow_draft(decode_bytes):
    image = Image.open(io.BytesIO(ENCODED_FILES["jpeg"]))
    image.draft("RGB", (30, 30))
    assert np.array_equal(decode_bytes(ENCODED_FILES["jpeg"], 30, is_thumbnail=True), image)
    assert image.size == (48, 32)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("size", "expected_shape"), [((16320, 12240), (383, 510, 3)), ((12000, 9000), (1125, 1500, 3))]
)
def test_phone_photo_above_default_pillow_limit_is_decoded_at_reduced_size(
    decode_bytes, monkeypatch, size, expected_shape
):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", DEFAULT_PILLOW_LIMIT)
    image = decode_bytes(encode_image(Image.new("L", size, 90), "JPEG", {}), 196)
    assert (image.shape, image.mean()) == (expected_shape, 90)
    assert Image.MAX_IMAGE_PIXELS == DEFAULT_PILLOW_LIMIT


def test_pillow_limit_is_not_raised_for_an_ordinary_image(decode_bytes, monkeypatch):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", DEFAULT_PILLOW_LIMIT)
    monkeypatch.setattr(decoding, "raise_pillow_limit", pytest.fail)
    for content in ENCODED_FILES.values():
        assert decode_bytes(content).shape == REFERENCE_IMAGE.shape


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("host_limit", [None, 10, DEFAULT_PILLOW_LIMIT, 10**12])
def test_image_above_pixel_limit_is_rejected_from_its_header(decode_bytes, monkeypatch, host_limit):
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", host_limit)
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + ENCODED_FILES["png"][24:29]
    content = (
        ENCODED_FILES["png"][:12]
        + header
        + struct.pack(">I", zlib.crc32(header))
        + ENCODED_FILES["png"][33:]
    )
    with pytest.raises(ImageError, match="limit of 500 megapixels"):
        decode_bytes(content)
    assert host_limit == Image.MAX_IMAGE_PIXELS


def test_missing_special_and_oversized_files_raise_image_error(tmp_path, monkeypatch):
    with pytest.raises(ImageError, match=r"gone\.jpg: There is no such file"):
        read_image(tmp_path / "gone.jpg")
    if hasattr(os, "mkfifo"):
        os.mkfifo(tmp_path / "pipe.jpg")
        with pytest.raises(ImageError, match="not a regular file"):
            read_image(tmp_path / "pipe.jpg")
    monkeypatch.setattr(decoding, "MAX_FILE_BYTES", 100)
    (tmp_path / "big.jpg").write_bytes(ENCODED_FILES["jpeg"])
    with pytest.raises(ImageError, match="past the limit"):
        read_image(tmp_path / "big.jpg")


def test_real_sample_files_decode_consistently(real_data):
    formats = real_data / "formats"
    images = {path.name: read_image(path) for path in formats.glob("*/*.*")}
    for orientation in range(2, 9):
        assert (
            compute_mean_error(images[f"Landscape_{orientation}.jpg"], images["Landscape_1.jpg"])
            < 5
        )
    for suffix in ("avif", "bmp", "gif", "jpg", "tif", "webp"):
        assert compute_mean_error(images[f"hopper.{suffix}"], images["hopper.png"]) < 8
    assert (
        compute_mean_error(images["tiff_16bit_RGB.tiff"], images["tiff_16bit_RGB_target.png"]) < 1
    )
    assert compute_mean_error(images["tbwn0g16.png"], images["tbbn0g04.png"]) < 12


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("variant", [*ENCODED_FILES, "gif with disposal"])
def test_global_pillow_pixel_limit_does_not_apply(decode_bytes, monkeypatch, variant):
    content = ENCODED_FILES.get(variant) or encode_image(PIL_IMAGE, "GIF", {"disposal": 2})
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 10)
    assert compute_mean_error(decode_bytes(content, 64), REFERENCE_IMAGE) < 5
    with pytest.raises(Image.DecompressionBombError):
        Image.open(io.BytesIO(content))
