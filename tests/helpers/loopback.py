"""Real endpoints on the local host: an MJPEG server, a serial port and an MQTT broker."""

import getpass
import json
import os
import select
import shutil
import signal
import socket
import ssl
import subprocess
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from tests.helpers.scenes import make_plain_background
from tests.helpers.waiting import wait_until

HOST = "127.0.0.1"
STREAM_FPS = 30


def find_free_port():
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        return probe.getsockname()[1]


class MjpegServer:
    """An IP camera that streams `image` (RGB), with sensor noise if `has_noise`.

    While `is_stalled`, it keeps the connection open and sends nothing.
    """

    def __init__(self, tls_files=None):
        self.image, self.has_noise = make_plain_background(), True
        self.is_offline = self.is_stalled = False
        self.connection_count = 0
        send_frames = self._send_frames

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                with suppress(OSError):
                    send_frames(self)

            def log_message(self, *_):
                pass

        self._server = HTTPServer((HOST, 0), Handler)
        self.url = f"http://{HOST}:{self._server.server_port}/video"
        if tls_files:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(tls_files.certificate_path, tls_files.key_path)
            self._server.socket = context.wrap_socket(self._server.socket, server_side=True)
            self.url = self.url.replace(f"http://{HOST}", "https://localhost")
        self._thread = threading.Thread(
            target=self._server.serve_forever, kwargs={"poll_interval": 0.02}
        )

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self.is_offline = True
        self._server.shutdown()
        self._server.server_close()
        self._thread.join()

    def _send_frames(self, handler):
        self.connection_count += 1
        handler.send_response(503 if self.is_offline else 200)
        handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=frame")
        handler.end_headers()
        rng = np.random.default_rng(self.connection_count)
        while not self.is_offline:
            image = self.image
            noise = rng.integers(0, 6, image.shape, np.uint8) if self.has_noise else np.uint8(0)
            jpeg = cv2.imencode(".jpg", image[..., ::-1] + noise)[1].tobytes()
            header = f"--frame\r\nContent-Type: image/jpeg\r\nContent-Length: {len(jpeg)}\r\n\r\n"
            if not self.is_stalled:
                handler.wfile.write(header.encode() + jpeg + b"\r\n")
            time.sleep(1 / STREAM_FPS)


class VirtualSerialPort:
    """A pseudo-terminal behind a symlink whose path is stable, like those in /dev/serial/by-id."""

    def __init__(self, directory):
        if os.name != "posix":
            pytest.skip("needs a pseudo-terminal")
        self._symlink = directory / "serial-port"
        self.port = str(self._symlink)
        self._descriptors, self._received_bytes = (), b""

    def __enter__(self):
        return self.connect()

    def __exit__(self, *_):
        self.disconnect()

    def connect(self):
        self._descriptors = os.openpty()
        self._symlink.symlink_to(os.ttyname(self._descriptors[1]))
        return self

    def disconnect(self):
        self._symlink.unlink(missing_ok=True)
        for descriptor in self._descriptors:
            os.close(descriptor)
        self._descriptors = ()

    def read_received_bytes(self):
        """Return all bytes received so far."""
        while select.select(self._descriptors[:1], [], [], 0)[0]:
            self._received_bytes += os.read(self._descriptors[0], 4096)
        return self._received_bytes


class MqttBroker:
    """Mosquitto. `credentials` and `tls_files` apply to `port`; `subscribe` has its own port."""

    def __init__(self, directory, credentials=None, tls_files=None):
        self._executable = shutil.which("mosquitto") or shutil.which("mosquitto", path="/usr/sbin")
        if not self._executable:
            pytest.skip("needs mosquitto")
        self.port, self._anonymous_port = find_free_port(), find_free_port()
        lines = [f"user {getpass.getuser()}", "per_listener_settings true"]
        lines += [f"listener {self._anonymous_port} {HOST}", "allow_anonymous true"]
        lines += [f"listener {self.port} {HOST}", f"allow_anonymous {str(not credentials).lower()}"]
        if credentials:
            password_path = directory / "passwords"
            command = ["mosquitto_passwd", "-c", "-b", password_path, *credentials]
            subprocess.run(command, check=True)
            lines += [f"password_file {password_path}"]
        if tls_files:
            lines += [f"certfile {tls_files.certificate_path}", f"keyfile {tls_files.key_path}"]
        self._config_path = directory / "mosquitto.conf"
        self._config_path.write_text("\n".join([*lines, "log_dest none", ""]))

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.stop()

    def start(self):
        self._process = subprocess.Popen([self._executable, "-c", self._config_path])
        wait_until(self._accepts_connections)
        return self

    def stop(self):
        self._process.kill()
        self._process.wait()

    @contextmanager
    def pause(self):
        """Suspend the broker's process. The kernel still accepts data for it."""
        self._process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self._process.send_signal(signal.SIGCONT)

    def _accepts_connections(self):
        with socket.socket() as probe:
            return probe.connect_ex((HOST, self.port)) == 0

    @contextmanager
    def subscribe(self):
        """Yield `get_payloads(topic)`: the payloads so far, retained ones first, JSON decoded."""
        messages, subscribed_event = [], threading.Event()
        client = Client(CallbackAPIVersion.VERSION2)
        client.on_message = lambda _client, _user_data, message: messages.append(message)
        client.on_subscribe = lambda *_: subscribed_event.set()
        client.connect(HOST, self._anonymous_port)
        client.subscribe("#", qos=1)
        wait_until(lambda: client.loop(0.01) or subscribed_event.is_set())

        def get_payloads(topic):
            client.loop(0.01)
            texts = [message.payload.decode() for message in messages if message.topic == topic]
            return [json.loads(text) if text.startswith("{") else text for text in texts]

        try:
            yield get_payloads
        finally:
            client.disconnect()


def create_tls_files(directory, host_name="localhost"):
    """A CA and a server certificate as in mosquitto-tls(7): no key usage, no alternative name."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    directory.mkdir()
    key_options = "-nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for arguments in (
        f"req -new -x509 {key_options} -extensions v3_ca -subj /CN=ca -keyout ca.key -out ca.crt",
        f"req -new {key_options} -subj /CN={host_name} -keyout server.key -out server.csr",
        "x509 -req -in server.csr -CA ca.crt -CAkey ca.key -CAcreateserial -out server.crt",
    ):
        command = ["openssl", *arguments.split()]
        subprocess.run(command, cwd=directory, check=True, capture_output=True)
    return SimpleNamespace(
        ca_path=directory / "ca.crt",
        certificate_path=directory / "server.crt",
        key_path=directory / "server.key",
    )
