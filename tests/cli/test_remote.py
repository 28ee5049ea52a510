"""The remote engine against a mock server, whose model gives back its input."""

import contextlib
import json
import os
import signal
import socket
import ssl
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from servers import wait_until

JSON_SIZE = "inference-header-content-length"
TOKEN = "s3cret/t0ken"
TYPES = {"FP32": "<f4", "FP16": "<f2", "BOOL": "?", "INT8": "i1", "UINT8": "u1", "INT16": "<i2"}
TYPES |= {"UINT16": "<u2", "INT32": "<i4", "UINT32": "<u4", "INT64": "<i8"}
FRAME = np.array([1, 2, 3, 4], "<f4").tobytes()
OUTPUT = {"name": "y", "datatype": "FP32", "shape": [1, 4]}
PIPELINE = "filesrc location=in.bin ! npuprocessmla manifest=m.yaml ! filesink location=out.bin"


def raw(size=16, **changes):
    return {**OUTPUT, "parameters": {"binary_data_size": size}, **changes}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        with contextlib.suppress(OSError):
            super().handle()

    def send(self, body, status=200, headers=()):
        self.send_response(status)
        for key, value in {"Content-Length": len(body), **dict(headers)}.items():
            if value is not None:
                self.send_header(key, value)
        self.end_headers()
        self.wfile.write(body)

    def send_outputs(self, outputs, tail=b""):
        head = json.dumps({"outputs": outputs}).encode()
        self.send(head + tail, headers={JSON_SIZE: len(head)} if tail else {})

    def do_GET(self):
        self.server.gets.append(self.headers)
        self.send(self.server.metadata)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        size = int(self.headers.get(JSON_SIZE, len(body)))
        self.asked, self.tail = json.loads(body[:size]), body[size:]
        self.server.posts.append((self.path, self.client_address, self.headers))
        self.server.answer(self)

    def echo(self):
        (tensor,) = self.asked["inputs"]
        if self.tail:
            assert self.asked["outputs"] == [{"name": "y", "parameters": {"binary_data": True}}]
        self.send_outputs([{**tensor, "name": "y"}], self.tail)

    def hang(self):
        self.server.closing.wait()

    def cut_short(self):
        self.send(b"{", headers={"Content-Length": 99})
        self.close_connection = True

    def trickle(self):
        self.send(b"", headers={"Content-Length": 1 << 19})
        while not self.server.closing.wait(0.02):
            self.wfile.write(b" ")

    def flood(self):
        self.send(b"", headers={"Content-Length": None, "Transfer-Encoding": "chunked"})
        while True:
            self.wfile.write(b"8000\r\n" + b" " * 0x8000 + b"\r\n")


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    for name in ("NPU_REMOTE_TOKEN", "NPU_REMOTE_TOKEN_FILE", "CURL_CA_BUNDLE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("NPU_REMOTE_TOKEN_HOSTS", raising=False)


@pytest.fixture
def serve():
    with contextlib.ExitStack() as stack:

        def start(answer=Handler.echo, datatype="FP32", tls=None):
            server = stack.enter_context(ThreadingHTTPServer(("127.0.0.1", 0), Handler))
            if tls:
                server.socket = tls.wrap_socket(server.socket, server_side=True)
            output = {**OUTPUT, "datatype": datatype}
            metadata = {"inputs": [{**output, "name": "x"}], "outputs": [output]}
            server.metadata = json.dumps(metadata).encode()
            server.url = f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
            server.answer, server.gets, server.posts = answer, [], []
            server.closing = threading.Event()
            threading.Thread(target=server.serve_forever, args=[0.01]).start()
            stack.callback(server.shutdown)
            stack.callback(server.closing.set)
            return server

        yield start


def write(*servers, frames=FRAME, **options):
    options = {key.replace("_", "-"): value for key, value in options.items()}
    options = {"endpoints": [server.url for server in servers], "model": "m", **options}
    model = {"engine": "remote", "options": {k: v for k, v in options.items() if v is not None}}
    Path("m.yaml").write_text(json.dumps({"version": 1, "model": model, "preprocess": "none"}))
    Path("in.bin").write_bytes(frames)
    return "m.yaml"


@pytest.fixture
def echoes(launch):
    def check(*servers, frames=FRAME, **options):
        write(*servers, frames=frames, **options)
        done = launch(PIPELINE)
        assert Path("out.bin").read_bytes() == frames
        return done

    return check


@pytest.fixture
def fails(launch):
    def run(*servers, **options):
        write(*servers, **{"retries": 0, **options})
        message = launch(PIPELINE, status=1).stderr
        assert not Path("out.bin").exists() or Path("out.bin").read_bytes() == b""
        return message

    return run


def count(frames):
    return np.arange(4 * frames, dtype="<f4").tobytes()


@pytest.mark.parametrize("datatype", TYPES)
def test_extreme_values_survive_both_formats(serve, echoes, fails, datatype):
    dtype = np.dtype(TYPES[datatype])
    if dtype.kind == "f":
        values = [np.finfo(dtype).min, np.finfo(dtype).smallest_subnormal, 1 / 3, 1e-5]
    else:
        values = [1, 0, 0, 1] if dtype.kind == "b" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    array = np.resize(np.array(values, dtype), 4)
    seen = []

    def answer(handler):
        data = handler.asked["inputs"][0].get("data")
        seen.append(handler.tail or np.array(data, dtype).tobytes())
        handler.echo()

    server = serve(answer, datatype)
    echoes(server, frames=array.tobytes())
    if datatype == "FP16":
        assert "float16 cannot travel as JSON" in fails(server, format="json")
    else:
        echoes(server, frames=array.tobytes(), format="json")
    assert set(seen) == {array.tobytes()}


def test_json_cannot_carry_nan(serve, fails):
    assert "NaN" in fails(serve(), frames=np.full(4, np.nan, "<f4").tobytes(), format="json")


@pytest.mark.parametrize(
    ("outputs", "tail"),
    [
        ([{**OUTPUT, "data": [[1, 2.0, 3, 4]]}], b""),
        ([{"data": [1, 2, 3, 4], **OUTPUT}], b""),
        ([raw(3, name="other", datatype="BYTES"), raw()], b"abc" + FRAME),
        ([{"name": "other", "data": ['"]']}, raw()], FRAME),
    ],
)
def test_replies_may_be_plain_json_or_hold_more(serve, echoes, outputs, tail):
    echoes(serve(lambda handler: handler.send_outputs(outputs, tail)))


def test_names_are_escaped_and_a_prefix_is_kept(serve, echoes):
    server = serve()
    echoes(endpoints=f"{server.url}/site/", model="a b/c", version=2)
    assert server.posts[0][0] == "/site/v2/models/a%20b%2Fc/versions/2/infer"


def test_requests_overlap_on_connections_that_are_kept(serve, echoes):
    together = threading.Barrier(3, timeout=20)

    def answer(handler):
        if len(server.posts) <= 3:
            together.wait()
        handler.echo()

    server = serve(answer)
    echoes(server, frames=count(30), requests=3, retries=0)
    assert len(server.posts) == 30
    assert len({address for _, address, _ in server.posts}) == 3


def test_the_load_is_spread(serve, echoes):
    servers = [serve() for _ in range(3)]
    echoes(*servers, frames=count(30), requests=1)
    assert [len(server.posts) for server in servers] == [10, 10, 10]
    assert all(len({address for _, address, _ in server.posts}) == 1 for server in servers)


@pytest.mark.parametrize(
    "fault", [Handler.hang, Handler.cut_short, lambda h: h.send(b"", 404), lambda h: h.send(b"?")]
)
def test_a_failing_endpoint_loses_no_frame_and_is_rested(serve, echoes, fault):
    bad, good = serve(fault), serve()
    echoes(bad, good, frames=count(40), retries=0, timeout_ms=2000)
    assert len(good.posts) == 40
    assert 1 <= len(bad.posts) < 15


def test_an_endpoint_that_hangs_from_the_start_is_waited_for_once(serve, echoes):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        hung = SimpleNamespace(url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        echoes(hung, serve(), frames=count(8), timeout_ms=2000)
        silent.setblocking(False)
        silent.accept()[0].close()
        with pytest.raises(BlockingIOError):
            silent.accept()


@pytest.mark.parametrize(("status", "attempts"), [(503, 3), (429, 3), (400, 1)])
def test_retries_are_bounded(serve, fails, status, attempts):
    server = serve(lambda handler: handler.send(b'{"error": "not\\u001bnow"}', status))
    assert f"{server.url}/v2/models/m: HTTP {status}: not now" in fails(server, retries=2)
    assert len(server.posts) == attempts


def test_a_passing_fault_is_retried(serve, echoes):
    server = serve(lambda h: h.send(b"busy", 503) if len(server.posts) < 3 else h.echo())
    echoes(server)


@pytest.mark.parametrize("fault", [Handler.hang, Handler.trickle])
def test_a_slow_reply_times_out(serve, fails, fault):
    server = serve(fault)
    assert "timed out" in fails(server, timeout_ms=1000)
    assert len(server.posts) == 1


def test_stopping_cancels_a_request(serve):
    server = serve(Handler.hang)
    write(server, timeout_ms=3600000)
    process = subprocess.Popen(["gst-launch-1.0", *PIPELINE.split()], stderr=subprocess.PIPE)
    try:
        wait_until(lambda: server.posts)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[1] == b""
        assert process.returncode >= 0
    finally:
        process.kill()


def body(text, **headers):
    return lambda handler: handler.send(text, headers=headers)


def outputs(*tensors, tail=FRAME):
    return lambda handler: handler.send_outputs(tensors, tail)


def values(text):
    return body(b'{"outputs": [%s, "data": %s}]}' % (json.dumps(OUTPUT)[:-1].encode(), text))


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (Handler.cut_short, "98 bytes"),
        (Handler.flood, "over the limit of 2 MiB"),
        (body(b"", **{"Content-Length": 1 << 40}), "over the limit of 2 MiB"),
        (body(b"", **{f"X-{i}": "x" * 999 for i in range(99)}), "over the limit of 64 KiB"),
        (body(b""), "not a JSON object"),
        (body(b"<html>\xff"), "not a JSON object"),
        (body(b'{"outputs": [{"name": "y'), "not a JSON object"),
        (body(b"{'\"': " + b"[" * 99999), "not a JSON object"),
        (body(b'{"a": ' + b"[" * 99999), "32 deep"),
        (body(b'{"a": "%s"}' % (b"x" * 1100000)), "1 MiB besides data"),
        (body(b'{"a": "\\ud800\\u0041", "outputs": 7}'), "lists 0 outputs"),
        (body(b"{}", **{JSON_SIZE: 3}), "not a number up to the reply's 2 bytes"),
        (body(b"{}", **{JSON_SIZE: -1}), "not a number up to the reply's 2 bytes"),
        (body(b'{"error": "still loading"}'), "says: still loading"),
        (outputs(None), "no printable name"),
        (outputs(raw(name="z")), 'lacks the output "y"'),
        (outputs(raw(), raw(), tail=FRAME * 2), "listed twice"),
        (outputs(raw(), tail=FRAME[:15]), "the 15 bytes that are left"),
        (outputs(raw(-1)), "the 16 bytes that are left"),
        (outputs(raw(), tail=FRAME + b"xy"), "2 bytes after its last tensor"),
        (outputs(raw(12)), "12 bytes, but its shape takes 16"),
        (outputs(raw(shape=[4, 1])), "float32 [4,1]"),
        (outputs(raw(shape=[1, -1])), "axis 1 of its shape"),
        (outputs(raw(shape=[1 << 62, 4])), "4 GiB"),
        (outputs(raw(shape=[1] * 99)), "axes, not 99"),
        (outputs(raw(datatype="INT32")), "came as int32"),
        (values(b"7"), "neither a list of data"),
        (values(b"[1, 2, 3]"), "too few values"),
        (values(b"[1, 2, 3, 4, 5]"), "too many values"),
        (values(b"[1, 2, null, 4]"), "not a list of float32, at value 2"),
        (values(b"[1, 2 3, 4]"), "not a JSON object: parse error"),
        (values(b"[1, 2, {}, 3, 4]"), "not a list of float32, at value 2"),
        (body(b'{"outputs": [], "outputs": []}'), 'duplicate key "outputs"'),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_reply_is_an_error(serve, fails, answer, message):
    assert message in fails(serve(answer), max_reply_mib=2)


def test_an_integer_must_fit_its_type(serve, fails):
    answer = outputs({**OUTPUT, "datatype": "INT8", "data": [1, 128, 3, 4]}, tail=b"")
    assert "not a list of int8, at value 1" in fails(serve(answer, "INT8"), frames=bytes(4))


@pytest.mark.parametrize(
    ("metadata", "message"),
    [
        ({"inputs": [], "outputs": [OUTPUT]}, "lists 0 inputs"),
        ({"inputs": [{**OUTPUT, "datatype": "BYTES"}]}, "datatype BYTES is not supported"),
        ({"inputs": [{**OUTPUT, "shape": [-2]}]}, "axis 0 of its shape"),
        ({"inputs": [OUTPUT, OUTPUT]}, "listed twice"),
        ({"name": "x" * (1 << 20)}, "over the limit of 1 MiB"),
    ],
)
def test_bad_metadata_is_an_error(npu, serve, metadata, message):
    server = serve()
    server.metadata = json.dumps(metadata).encode()
    assert message in npu("check", write(server), status=1).stderr
    npu("check", write(server, serve()))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"endpoints": None}, 'needs the option "endpoints"'),
        ({"endpoints": []}, 'needs the option "endpoints"'),
        ({"endpoints": "127.0.0.1:{port}"}, "is not http://HOST:PORT"),
        ({"endpoints": "http://me:word@127.0.0.1:{port}"}, "has a user"),
        ({"model": None}, 'needs the option "model"'),
        ({"model": ".."}, "not a name"),
        ({"format": "xml"}, "binary, json"),
        ({"requests": 0}, "from 1 to 256"),
        ({"token": "x"}, 'no option "token"'),
        ({"token_env": "OTHER_SECRET"}, "starts with NPU_REMOTE_TOKEN"),
        ({"token_env": "NPU_REMOTE_TOKEN_UNSET"}, "neither NPU_REMOTE_TOKEN_UNSET nor"),
    ],
)
def test_bad_options_send_nothing(npu, serve, options, message):
    server = serve()
    port = server.server_port
    options = {k: v.format(port=port) if isinstance(v, str) else v for k, v in options.items()}
    assert message in npu("check", write(server, **options), status=1).stderr
    assert server.gets == []


@pytest.mark.parametrize(
    ("variable", "value", "option"),
    [
        ("NPU_REMOTE_TOKEN", TOKEN, None),
        ("NPU_REMOTE_TOKEN_FILE", "token", None),
        ("NPU_REMOTE_TOKEN_LAB", TOKEN, "NPU_REMOTE_TOKEN_LAB"),
    ],
)
def test_the_token_is_sent_and_never_shown(
    npu, serve, echoes, fails, monkeypatch, variable, value, option
):
    Path("token").write_text(TOKEN + "\n")
    monkeypatch.setenv(variable, value)
    monkeypatch.setenv("GST_DEBUG", "npu*:9")
    monkeypatch.setenv("G_MESSAGES_DEBUG", "npu")
    server = serve()
    monkeypatch.setenv(f"{option or 'NPU_REMOTE_TOKEN'}_HOSTS", server.url)
    shown = echoes(server, token_env=option).stderr + npu("expand", "m.yaml").stdout
    sent = {headers["Authorization"] for headers in [*server.gets, server.posts[0][2]]}
    assert sent == {f"Bearer {TOKEN}"}
    Path("out.bin").unlink()
    server.answer = lambda handler: handler.send(b'{"error": "bad s3cret\\/t0ken"}', 401)
    shown += fails(server, token_env=option)
    assert "HTTP 401: bad [token]" in shown
    assert "s3cret" not in shown


@pytest.mark.parametrize(
    ("variable", "value", "message"),
    [
        ("NPU_REMOTE_TOKEN", "s3cret\r\nX: y", "must be one word"),
        ("NPU_REMOTE_TOKEN_FILE", "s3cret", "cannot read the file"),
    ],
)
def test_a_bad_token_is_refused_unseen(npu, serve, monkeypatch, variable, value, message):
    monkeypatch.setenv(variable, value)
    shown = npu("check", write(serve()), status=1).stderr
    assert message in shown
    assert "s3cret" not in shown


@pytest.mark.parametrize(
    ("hosts", "sent"),
    [
        ("", False),
        ("127.0.0.1", False),  # not in the clear
        ("https://127.0.0.1:{port}", False),
        ("http://127.0.0.1:1, http://127.0.0.11", False),
        ("other.invalid, http://127.0.0.1", True),
        ("http://127.0.0.1:{port}/", True),
    ],
)
def test_the_token_goes_only_where_the_user_said(npu, serve, fails, monkeypatch, hosts, sent):
    server = serve(lambda handler: handler.send(b"", 401))
    monkeypatch.setenv("NPU_REMOTE_TOKEN", TOKEN)
    monkeypatch.setenv("NPU_REMOTE_TOKEN_HOSTS", hosts.format(port=server.server_port))
    message = fails(server)
    assert ("was refused" if sent else f"add {server.url} to NPU_REMOTE_TOKEN_HOSTS") in message
    seen = {headers["Authorization"] for headers in [*server.gets, server.posts[0][2]]}
    assert seen == {f"Bearer {TOKEN}" if sent else None}


def test_only_the_named_one_of_two_endpoints_gets_the_token(serve, echoes, monkeypatch):
    named, other = serve(), serve()
    monkeypatch.setenv("NPU_REMOTE_TOKEN", TOKEN)
    monkeypatch.setenv("NPU_REMOTE_TOKEN_HOSTS", named.url)
    echoes(named, other, frames=count(6), requests=1)
    assert {headers["Authorization"] for *_, headers in named.posts} == {f"Bearer {TOKEN}"}
    assert {headers["Authorization"] for *_, headers in other.posts} == {None}


def preload(program, monkeypatch, source):
    """Replaces some of the C library's functions in the programs that the test runs."""
    Path("shim.c").write_text("#include <signal.h>\n#include <unistd.h>\n" + source)
    program("cc", "-w", "-shared", "-fPIC", "shim.c", "-o", "shim.so")
    monkeypatch.setenv("LD_PRELOAD", f"{os.environ.get('LD_PRELOAD', '')} {Path.cwd()}/shim.so")


def test_a_broken_connection_does_not_kill_the_program(program, serve, fails, monkeypatch):
    """As a TLS library's write() does under libcurl 7.81, each send() raises SIGPIPE."""
    send = "long send(int f, void *b, size_t n, int o) { raise(SIGPIPE); return write(f, b, n); }"
    preload(program, monkeypatch, send)
    assert "HTTP 400" in fails(serve(lambda handler: handler.send(b"", 400)))


def test_a_slow_name_look_up_obeys_the_time_out(npu, program, monkeypatch):
    version = program("pkg-config", "--modversion", "libcurl").stdout
    if [int(part) for part in version.split(".")[:2]] < [7, 87]:
        pytest.skip("needs libcurl 7.87, which can leave a look-up behind")
    preload(program, monkeypatch, "int getaddrinfo() { for (;;) pause(); }")
    manifest = write(endpoints="http://slow.invalid", connect_timeout_ms=100, retries=0)
    assert "timed out" in npu("check", manifest, status=1).stderr


def test_a_pause_is_not_the_servers_time_out(serve):
    server = serve(lambda handler: handler.echo() if server.posts[1:] else handler.hang())
    write(server, timeout_ms=1500, retries=0)
    with subprocess.Popen(["gst-launch-1.0", "-q", *PIPELINE.split()]) as process:
        wait_until(lambda: server.posts)
        process.send_signal(signal.SIGSTOP)
        time.sleep(1.6)
        process.send_signal(signal.SIGCONT)
    assert (process.returncode, Path("out.bin").read_bytes()) == (0, FRAME)


def test_a_redirect_is_not_followed(serve, fails, monkeypatch):
    monkeypatch.setenv("NPU_REMOTE_TOKEN", TOKEN)
    other = serve()
    server = serve(lambda handler: handler.send(b"", 307, {"Location": other.url + handler.path}))
    assert "redirects are not followed" in fails(server)
    assert other.gets == other.posts == []


@pytest.mark.parametrize("name", ["IP:127.0.0.1", "DNS:other.invalid"])
def test_tls_is_verified(npu, program, serve, echoes, monkeypatch, name):
    key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", "key.pem"]
    subject = ["-subj", "/CN=test", "-addext", f"subjectAltName={name}"]
    program("openssl", "req", "-x509", *key, *subject, "-out", "cert.pem")
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain("cert.pem", "key.pem")
    server = serve(tls=tls)
    assert "certificate" in npu("check", write(server), status=1).stderr
    monkeypatch.setenv("CURL_CA_BUNDLE", "cert.pem")
    if name.startswith("IP"):
        monkeypatch.setenv("NPU_REMOTE_TOKEN", TOKEN)
        monkeypatch.setenv("NPU_REMOTE_TOKEN_HOSTS", "127.0.0.1")
        echoes(server)
        assert server.gets[-1]["Authorization"] == f"Bearer {TOKEN}"
    else:
        assert "subject name" in npu("check", "m.yaml", status=1).stderr
        assert server.gets == []
