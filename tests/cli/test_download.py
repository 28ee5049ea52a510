"""Models named by URL, from servers on loopback."""

import hashlib
import os
import pty
import ssl
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        body = self.server.body
        self.send_response({"/moved.onnx": 302, "/gone.onnx": 404}.get(self.path, 200))
        self.send_header("Location", "/m.onnx")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:100] if self.path == "/short.onnx" else body)

    def log_message(self, *_):
        pass


@pytest.fixture
def serve(build_dir, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    servers = []

    def start(tls=None):
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.body = (build_dir / "tests/fixtures/detector.onnx").read_bytes()
        server.requests = []
        server.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def write_manifest(url, body):
    sha256 = hashlib.sha256(body).hexdigest()
    Path("m.yaml").write_text(f"model:\n  url: {url}\n  sha256: {sha256}\n")


def cached():
    return [path for path in Path(".cache").rglob("*") if path.suffix in (".onnx", ".partial")]


def test_processes_share_one_download(npu, serve):
    server = serve()
    write_manifest(f"{server.url}/moved.onnx", server.body)
    with ThreadPoolExecutor() as pool:
        runs = list(pool.map(lambda _: npu("check", "m.yaml"), range(4)))
    assert server.requests == ["/moved.onnx", "/m.onnx"]
    assert [path.read_bytes() for path in cached()] == [server.body]
    assert [run.stderr for run in runs] == [""] * 4


def test_a_damaged_copy_is_fetched_again(npu, serve):
    server = serve()
    write_manifest(f"{server.url}/m.onnx", server.body)
    npu("check", "m.yaml")
    cached()[0].write_bytes(server.body[::-1])
    npu("check", "m.yaml")
    assert len(server.requests) == 2
    assert cached()[0].read_bytes() == server.body


@pytest.mark.parametrize(
    ("name", "message"), [("m", "has the sha256"), ("gone", "404"), ("short", "cannot download")]
)
def test_a_failure_keeps_nothing(npu, serve, name, message):
    write_manifest(f"{serve().url}/{name}.onnx", b"another file")
    errors = npu("check", "m.yaml", status=1).stderr
    assert "m.yaml:2:8: " in errors
    assert message in errors
    assert cached() == []
    assert not list(Path(".cache").rglob(".partial"))


def test_the_proxy_comes_from_the_environment(npu, serve, monkeypatch):
    origin, proxy = serve(), serve()
    monkeypatch.setenv("http_proxy", proxy.url)
    write_manifest(f"{origin.url}/m.onnx", origin.body)
    npu("check", "m.yaml")
    assert (origin.requests, proxy.requests) == ([], [f"{origin.url}/m.onnx"])


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "SSL_CERT_FILE"])
def test_certificates_are_verified(npu, program, serve, monkeypatch, variable):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    subject = ["-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1"]
    program("openssl", "req", "-x509", *key, *subject, "-out", "cert.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    server = serve(tls)
    write_manifest(f"{server.url}/m.onnx", server.body)
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    assert "certificate" in npu("check", "m.yaml", status=1).stderr
    monkeypatch.setenv(variable, "cert.pem")
    npu("check", "m.yaml")


def test_a_terminal_shows_progress(program, serve):
    server = serve()
    write_manifest(f"{server.url}/m.onnx", server.body)
    screen, terminal = pty.openpty()
    program("sh", "-c", f"gst-npu check m.yaml 2>{os.ttyname(terminal)}")
    os.close(terminal)
    assert b"m.onnx [##############################] 100%" in os.read(screen, 4096)
    os.close(screen)
