import pytest
from hypothesis import given
from hypothesis import strategies as st

from desktop.engine.common.errors import UsageError
from desktop.live.capture.sources import SourceKind, parse_source


def test_srt_url_is_rejected_with_a_workaround():
    with pytest.raises(UsageError, match=r"SRT is not supported.*ffmpeg"):
        parse_source("srt://camera.test:9000")


@pytest.mark.parametrize("text", ["", "-1", "missing.mp4", "ftp://host/a", "rtsp://", "x" * 5000])
def test_invalid_source_is_rejected(text):
    with pytest.raises(UsageError):
        parse_source(text)


@given(
    password=st.text("abc@:/?#%=&", max_size=6).map("hunter{}hunter".format),
    url_template=st.sampled_from(
        [
            "rtsp://admin:{}@camera.test:554/live",
            "http://camera.test/video?user=admin&password={}",
            "rtsp://camera.test/user=admin_password={}_channel=1",
            "rstp://admin:{}@camera.test/live",
            "admin:{}@camera.test/live",
        ]
    ),
)
def test_password_in_url_is_redacted(password, url_template):
    try:
        displayed_text = repr(parse_source(url_template.format(password)))
    except UsageError as error:
        displayed_text = str(error)
    assert "hunter" not in displayed_text


def test_source_has_kind_and_display_name():
    stream, camera = parse_source(" RTSP://admin:pw@camera.test:554/live\n"), parse_source("97")
    assert (stream.kind, stream.name) == (SourceKind.STREAM, "rtsp://camera.test:554")
    assert (camera.kind, camera.name) == (SourceKind.CAMERA, "Camera 97")
