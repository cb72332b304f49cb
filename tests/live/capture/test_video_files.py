import struct

import av
import pytest

from desktop.live.capture.sources import SourceError, parse_source
from desktop.live.capture.video_files import DamagedVideoError, read_duration_s, read_video
from tests.helpers.scenes import SyntheticVideo, make_plain_background
from tests.helpers.videos import CONTAINERS, FPS, FRAME_COUNT, write_video


def read_frames(path, on_warning=pytest.fail):
    return read_video(parse_source(str(path)), on_warning)


def read_timestamps(path, on_warning=pytest.fail):
    return [frame.time_s for frame in read_frames(path, on_warning)]


def read_damaged_timestamps(path):
    timestamps_s = []
    with pytest.raises(DamagedVideoError, match=path.name):
        for frame in read_frames(path):
            timestamps_s.append(frame.time_s)
    return timestamps_s


def test_frames_have_presentation_timestamps(tmp_path):
    path = SyntheticVideo(fps=20).add_still(make_plain_background(), 0.5).save(tmp_path / "é%d.avi")
    assert read_timestamps(path) == pytest.approx([index / 20 for index in range(10)])


@pytest.mark.parametrize("fps", [10, 50])
@pytest.mark.parametrize(("name", "codec"), [("raw.h264", "libx264"), ("raw.hevc", "libx265")])
def test_raw_bitstream_has_its_own_frame_rate(tmp_path, name, codec, fps):
    path = write_video(tmp_path / name, codec, range(12), fps)
    assert read_timestamps(path) == [index / fps for index in range(12)]


def test_assumed_frame_rate_is_reported(tmp_path):
    warnings, path = [], write_video(tmp_path / "raw.mjpeg", "mjpeg", range(3))
    assert read_timestamps(path, warnings.append) == pytest.approx([0, 0.04, 0.08])
    [warning] = warnings
    assert "25 fps is assumed" in warning


def test_rotation_of_phone_video_is_applied(tmp_path):
    [frame] = read_frames(write_video(tmp_path / "phone.mp4", "libx264", [0], rotation=90))
    assert frame.bgr[-16:, :16].min() > 200


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_variable_frame_rate_is_not_damage(tmp_path, name, codec):
    frame_indexes = [*range(10), *range(40, 60, 2)]
    path = write_video(tmp_path / name, codec, frame_indexes)
    assert read_timestamps(path) == pytest.approx([index / FPS for index in frame_indexes])


@pytest.mark.parametrize(("name", "codec"), CONTAINERS[:4])
def test_longer_audio_is_not_damage(tmp_path, name, codec):
    assert len(read_timestamps(write_video(tmp_path / name, codec, range(20), audio_s=5))) == 20


def test_wrong_frame_count_in_header_is_not_damage(tmp_path):
    path = write_video(tmp_path / "video.avi", "mjpeg")
    data = bytearray(path.read_bytes())
    struct.pack_into("<I", data, data.index(b"avih") + 24, 500)  # dwTotalFrames
    struct.pack_into("<I", data, data.index(b"strh") + 40, 500)  # dwLength
    path.write_bytes(data)
    assert len(read_timestamps(path)) == FRAME_COUNT


def test_recording_that_starts_between_keyframes_is_not_damage(tmp_path):
    path = write_video(tmp_path / "video.ts", "libx264")
    path.write_bytes(path.read_bytes()[188 * 20 :])  # A transport stream packet has 188 bytes.
    assert len(read_timestamps(path)) >= FRAME_COUNT - 10


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_damaged_stretch_is_skipped_and_reported(tmp_path, name, codec):
    path = write_video(tmp_path / name, codec)
    data = bytearray(path.read_bytes())
    start, end = len(data) * 2 // 5, len(data) * 3 // 5
    data[start:end] = bytes(end - start)
    path.write_bytes(data)
    timestamps_s = read_damaged_timestamps(path)
    assert FRAME_COUNT / 2 < len(timestamps_s) < FRAME_COUNT
    assert timestamps_s[-1] == pytest.approx((FRAME_COUNT - 1) / FPS)


@pytest.mark.parametrize(("name", "codec"), CONTAINERS)
def test_truncated_file_is_read_and_reported(tmp_path, name, codec):
    path = write_video(tmp_path / name, codec)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 5])
    assert FRAME_COUNT / 3 < len(read_damaged_timestamps(path)) < FRAME_COUNT


@pytest.mark.parametrize(("name", "codec"), [("video.mp4", "libx264"), ("video.avi", "mjpeg")])
def test_truncation_between_frames_is_reported(tmp_path, name, codec):
    path = write_video(tmp_path / name, codec)
    with av.open(path) as container:
        packet = list(container.demux())[29]
    path.write_bytes(path.read_bytes()[: packet.pos + packet.size])
    assert len(read_damaged_timestamps(path)) == 30


@pytest.mark.parametrize("file_name", ["clip.mp4", "clip.h264", "notes.txt"])
@pytest.mark.parametrize("content", [b"", b"no video at all\n" * 500], ids=["empty", "text"])
def test_invalid_video_error_names_file(tmp_path, file_name, content):
    (tmp_path / file_name).write_bytes(content)
    with pytest.raises(SourceError, match=f"{file_name}.* not a video"):
        read_timestamps(tmp_path / file_name, on_warning=str)


@pytest.mark.parametrize(("name", "codec"), [*CONTAINERS, ("raw.h264", "libx264")])
def test_reading_from_any_position_gives_the_same_frames(tmp_path, name, codec):
    path = write_video(tmp_path / name, codec)
    frames, source = list(read_frames(path)), parse_source(str(path))
    for start_s in (0.05, 1.0, 2.95, 3.3, 5.9, 99):
        expected = [(frame.time_s, frame.bgr.sum()) for frame in frames if frame.time_s >= start_s]
        actual_frames = read_video(source, pytest.fail, start_s)
        assert [(frame.time_s, frame.bgr.sum()) for frame in actual_frames] == expected
    expected_duration_s = None if name.startswith("raw") else pytest.approx(FRAME_COUNT / FPS)
    assert read_duration_s(source) == expected_duration_s
