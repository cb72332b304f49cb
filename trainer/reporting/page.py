"""Rendering a self-contained HTML report, for any model type. Templates extend page.html."""

import base64
import io
from collections.abc import Sequence
from pathlib import Path

import jinja2
from PIL import Image

from desktop.engine.common.arrays import ImageArray
from desktop.engine.common.file_system import write_atomically
from desktop.engine.common.formatting import format_file_size
from desktop.engine.imaging.decoding import read_image
from trainer.reporting.metrics import format_percentage

# Sharp at the gallery's cell size, at a few kilobytes per image.
THUMBNAIL_SIDE_PX = 200
THUMBNAIL_JPEG_QUALITY = 80


def write_page(
    output_path: Path,
    template_name: str,
    *,
    title: str,
    command: str,
    warnings: Sequence[str],
    **context: object,
) -> None:
    """`command` reproduces the report. `context` holds the template's own variables."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("trainer.reporting"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    environment.filters |= {
        "file_size": format_file_size,
        "percentage": format_percentage,
        "file_thumbnail_uri": _encode_file_thumbnail,
        "thumbnail_uri": _encode_thumbnail,
        "svg_uri": lambda svg: _encode_data_uri("image/svg+xml", svg),
    }
    template = environment.get_template(template_name)
    html = template.render(context, title=title, command=command, warnings=warnings)
    write_atomically(output_path, html.encode(errors="replace"))


def _encode_file_thumbnail(path: Path) -> str:
    return _encode_thumbnail(read_image(path, THUMBNAIL_SIDE_PX, is_thumbnail=True))


def _encode_thumbnail(image: ImageArray) -> str:
    thumbnail, buffer = Image.fromarray(image), io.BytesIO()
    thumbnail.thumbnail((THUMBNAIL_SIDE_PX, THUMBNAIL_SIDE_PX))
    thumbnail.save(buffer, "JPEG", quality=THUMBNAIL_JPEG_QUALITY)
    return _encode_data_uri("image/jpeg", buffer.getvalue())


def _encode_data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"
