"""The publisher's repository on Hugging Face: its files in the client's cache, and over HTTP.

`huggingface_hub` is imported on use, because its HTTP client takes 0.3 s to load.
"""

import os
import threading
from collections.abc import Generator
from contextlib import closing, suppress
from http import HTTPStatus
from pathlib import Path
from queue import Empty, Queue, ShutDown
from urllib.parse import urlsplit

from desktop.engine.common.errors import SortsightError

REPOSITORY = "google/siglip-base-patch16-224"
REVISION = "7fd15f0689c79d79e38b1c2e2e2370a7bf2761ed"
"""Models hold embeddings from these weights, and checkpoints omit them, so they never change."""
STALL_POLL_INTERVAL_S = 0.1
MAX_QUEUED_CHUNK_COUNT = 64


class DownloadError(SortsightError):
    """A transfer that failed. Another attempt continues after the bytes that were received."""


def get_hub_cache_path(file_name: str) -> Path:
    """Return where `hf_hub_download` stores a file. It need not exist."""
    from huggingface_hub import constants

    repository_directory = f"models--{REPOSITORY.replace('/', '--')}"
    return Path(constants.HF_HUB_CACHE, repository_directory, "snapshots", REVISION, file_name)


def stream_file(file_name: str, start_offset: int, end_offset: int) -> Generator[bytes]:
    """Yield a file's bytes from `start_offset` to at least `end_offset`, or raise DownloadError.

    While the connection stalls, it yields empty chunks, so that the caller can cancel by closing
    the generator. The blocking calls run on a daemon thread for that reason.
    """
    queue: Queue[bytes | Exception] = Queue(MAX_QUEUED_CHUNK_COUNT)

    def receive_chunks() -> None:
        with suppress(ShutDown):
            try:
                with closing(_request_range(file_name, start_offset, end_offset)) as chunks:
                    for chunk in chunks:
                        queue.put(chunk)
            except Exception as error:
                queue.put(error)
            queue.shutdown()

    threading.Thread(target=receive_chunks, name="sortsight-download", daemon=True).start()
    try:
        while True:
            try:
                item = queue.get(timeout=STALL_POLL_INTERVAL_S)
            except Empty:
                item = b""
            except ShutDown:
                return
            if isinstance(item, Exception):
                raise item
            yield item
    finally:
        queue.shutdown(immediate=True)


def _request_range(file_name: str, start_offset: int, end_offset: int) -> Generator[bytes]:
    """`hf_hub_download` cannot resume, because it deletes a partial file, nor fetch a prefix.

    This uses its client, and so its endpoint, proxy and timeout, but sends no usage headers.
    """
    import httpx2
    from huggingface_hub import constants, get_session, hf_hub_url

    if constants.is_offline_mode():
        raise DownloadError("The text encoder cannot be downloaded while HF_HUB_OFFLINE is set.")
    url = hf_hub_url(REPOSITORY, file_name, revision=REVISION)
    host = urlsplit(url).hostname
    interruption = DownloadError(f"The download from {host} was interrupted. A retry resumes it.")
    # A range counts encoded bytes, so the response must not be compressed.
    headers = {"Range": f"bytes={start_offset}-{end_offset - 1}", "Accept-Encoding": "identity"}
    if token := os.environ.get("HF_TOKEN"):  # The files are public, but a mirror may need it.
        headers["Authorization"] = f"Bearer {token}"
    timeout_s = constants.HF_HUB_DOWNLOAD_TIMEOUT
    try:
        with get_session().stream("GET", url, headers=headers, timeout=timeout_s) as response:
            if not response.is_success:
                raise DownloadError(
                    f"{host} answered the request for {file_name} with HTTP status "
                    f"{response.status_code}. Try again later."
                )
            if response.headers.get("Content-Type", "").startswith("text/html"):
                raise DownloadError(
                    f"The request to {host} returned a web page instead of {file_name}. "
                    "The network may need a login, or block that site."
                )
            offset = start_offset if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
            for chunk in response.iter_bytes():
                yield chunk[max(start_offset - offset, 0) :]
                offset += len(chunk)
    except (httpx2.ConnectError, httpx2.ConnectTimeout, httpx2.ProxyError) as error:
        raise DownloadError(
            f"Cannot connect to {host}. Check the network connection, and try again. Cause: {error}"
        ) from error
    except httpx2.HTTPError as error:
        raise interruption from error
    if offset < end_offset:
        raise interruption
