"""Encoded video files of noise, in several containers."""

from fractions import Fraction

import av
import numpy as np

FPS = 10
FRAME_COUNT = 60
SIDE_PX = 64
SAMPLE_RATE = 8000
CONTAINERS = [
    ("video.mp4", "libx264"),
    ("video.mkv", "libx264"),
    ("video.ts", "libx264"),
    ("video.avi", "mjpeg"),
    ("video.webm", "libvpx"),
]


def write_video(path, codec, frame_indexes=range(FRAME_COUNT), fps=FPS, audio_s=0, rotation=0):
    """Frames of noise, with a keyframe every 10 and a white top left quadrant."""
    rng = np.random.default_rng(0)
    options = {"movflags": "faststart"} if path.suffix == ".mp4" else {}
    with av.open(path, "w", options=options) as container:
        stream = container.add_stream(codec, fps, {"g": "10"})
        stream.cctx.width = stream.cctx.height = SIDE_PX
        stream.cctx.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        if audio_s:
            audio_stream = container.add_stream("aac", SAMPLE_RATE, layout="mono")
            samples = np.zeros((1, audio_s * SAMPLE_RATE), np.float32)
            audio_frame = av.AudioFrame.from_ndarray(samples, "fltp", "mono")
            audio_frame.sample_rate, audio_frame.pts = SAMPLE_RATE, 0
            container.mux(audio_stream.encode(audio_frame) + audio_stream.encode())
        for index in frame_indexes:
            image = rng.integers(0, 128, (SIDE_PX, SIDE_PX, 3), np.uint8)
            image[: SIDE_PX // 2, : SIDE_PX // 2] = 255
            frame = av.VideoFrame.from_ndarray(image)
            frame.pts, frame.time_base = index, Fraction(1, fps)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
