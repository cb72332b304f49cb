"""A Hugging Face endpoint on the local host, with small files in place of the text encoder's."""

import hashlib
import random
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from huggingface_hub import constants

from desktop.engine.learning.text import files
from desktop.engine.learning.text.hub import REPOSITORY, REVISION
from tests.helpers.waiting import TIMEOUT_S, wait_until

TOKENIZER_NAME, WEIGHTS_NAME = "tokenizer.json", "model.safetensors"
CONTENTS = {
    TOKENIZER_NAME: random.Random(0).randbytes(1_000),
    WEIGHTS_NAME: random.Random(1).randbytes(500_000),
}
PINNED_CONTENTS = CONTENTS | {WEIGHTS_NAME: CONTENTS[WEIGHTS_NAME][:300_000]}


class HubServer(ThreadingHTTPServer):
    """Redirects like the real hub. Sends the weights up to `cut_offset`, then closes or stalls."""

    daemon_threads = False

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _HubHandler)
        self.contents, self.requests = dict(CONTENTS), []
        self.status, self.content_type = None, "application/octet-stream"
        self.supports_ranges = self.sends_length = True
        self.cut_offset, self.is_stalled = None, False
        self.release_event = threading.Event()

    def get_requested_ranges(self):
        return [headers["Range"] for name, headers in self.requests if name == WEIGHTS_NAME]


class _HubHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, (directory, _, name) = self.server, self.path.rpartition("/")
        if directory == f"/{REPOSITORY}/resolve/{REVISION}":
            self._send_headers(302, {"Location": f"/storage/{name}"})
            return
        assert directory == "/storage"
        server.requests.append((name, self.headers))
        content, status = server.contents[name], 200
        start_offset, last_offset = 0, len(content) - 1
        if server.supports_ranges:
            status = 206
            start_offset, last_offset = map(int, self.headers["Range"].split("=")[1].split("-"))
        content = content[: last_offset + 1]
        headers = {"Content-Type": server.content_type}
        if server.sends_length:
            headers["Content-Length"] = len(content) - start_offset
        self._send_headers(server.status or status, headers)
        with suppress(OSError):
            self.wfile.write(content[start_offset : server.cut_offset])
        if server.is_stalled and name == WEIGHTS_NAME:
            server.release_event.wait(TIMEOUT_S)

    def _send_headers(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def serve_text_encoder(monkeypatch):
    """Pin the small files, and point the Hugging Face client at a server that has them."""
    pinned_files = tuple(
        files.PinnedFile(name, len(content), hashlib.sha256(content).hexdigest())
        for name, content in PINNED_CONTENTS.items()
    )
    initial_threads = set(threading.enumerate())
    with HubServer() as server:
        endpoint = f"http://127.0.0.1:{server.server_port}"
        url_template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, endpoint)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.delenv("HF_TOKEN", raising=False)
        monkeypatch.setattr(files, "PINNED_FILES", pinned_files)
        threading.Thread(target=server.serve_forever, kwargs={"poll_interval": 0.01}).start()
        try:
            yield server
        finally:
            server.release_event.set()
            server.shutdown()
    wait_until(lambda: set(threading.enumerate()) <= initial_threads)


def write_publisher_files(directory):
    directory.mkdir(parents=True, exist_ok=True)
    for name, content in CONTENTS.items():
        (directory / name).write_bytes(content)
    return directory
