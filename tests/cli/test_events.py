"""npumqttsink against the real Mosquitto, and npusnapshot."""

import contextlib
import json
import re
import shlex
import signal
import socket
import subprocess
from pathlib import Path
from urllib.parse import unquote

import pytest
import scene
from PIL import Image
from servers import wait_until
from servers.mosquitto import Mosquitto, find_program

HOSTILE = '../#+/$é"\n\x01<b>'
EVERYWHERE = {"points": [[0, 0], [1, 0], [1, 1], [0, 1]]}


@pytest.fixture
def chain(cells):
    """Gives a line whose every frame has an event: a red cell comes and goes."""
    scene.picture().save("0.png")
    scene.picture(colour=(0, 0, 0)).save("1.png")

    def chain(frames, name="room"):
        Path("zones.yaml").write_text(json.dumps({"zones": {name: EVERYWHERE}}))
        return (
            f"multifilesrc location=%d.png loop=true num-buffers={frames} "
            "caps=image/png,framerate=50/1 ! pngdec "
            f"! npuinfer manifest={cells} ! nputrack ! npuzones config=zones.yaml max-age=0"
        )

    return chain


@pytest.fixture
def broker(tmp_path):
    with Mosquitto(tmp_path).listening() as broker:
        yield broker


def also_to_json(line):
    return (
        f"{line} ! tee name=t ! queue ! npujson ! filesink location=out.jsonl buffer-mode=2 "
        "t. ! queue"
    )


def read_frames():
    path = Path("out.jsonl")
    return [json.loads(line) for line in path.read_text().split("\n")[:-1]] if path.exists() else []


def read_events():
    return [event for frame in read_frames() for event in frame.get("events", [])]


@contextlib.contextmanager
def playing(line):
    with subprocess.Popen(["gst-launch-1.0", "-e", *shlex.split(line)]) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_for_frames(count):
    goal = len(read_frames()) + count
    wait_until(lambda: len(read_frames()) >= goal)


@pytest.fixture
def loud(program):
    def loud(line, status=0):
        done = program("gst-launch-1.0", *shlex.split(line), status=status)
        return done.stdout + done.stderr

    return loud


def test_sends_events_and_results_with_names_as_text(chain, broker, launch):
    line = also_to_json(chain(4, HOSTILE))
    launch(f"{line} ! npumqttsink broker={broker.url} send=all topic=shop/a source=x/#")
    wait_until(lambda: len(broker.messages()) == 10)

    assert broker.messages("status") == [("shop/a/status", "online"), ("shop/a/status", "offline")]
    for (topic, payload), event in zip(broker.messages("/events/"), read_events(), strict=True):
        levels = [unquote(level) for level in topic.split("/")]
        assert levels == ["shop", "a", "x/#", "events", HOSTILE, "red"]
        assert json.loads(payload).items() >= {**event, "source": "x/#"}.items()
    results = [json.loads(payload) for _, payload in broker.messages("x%2F%23/results")]
    assert results == [{**frame, "source": "x/#"} for frame in read_frames()]


def test_loses_no_event_to_a_broker_that_hangs_and_is_killed(chain, broker):
    line = also_to_json(chain(-1) + " ! clocksync")
    with playing(f"{line} ! npumqttsink broker={broker.url}") as process:
        wait_until(broker.events)
        # What Mosquitto has acknowledged and not passed on would die with it.
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: broker.log.read_text().count("PUBACK to") <= len(broker.messages()))
        broker.process.send_signal(signal.SIGSTOP)
        process.send_signal(signal.SIGCONT)
        wait_for_frames(15)
        broker.kill()
        wait_for_frames(15)
        broker.start()
        wait_for_frames(5)
        process.send_signal(signal.SIGINT)
        assert process.wait() == 0
    sent = {event["id"] for event in read_events()}
    assert len(sent) == len(read_frames())
    wait_until(lambda: broker.events().keys() == sent)


def test_leaves_a_last_will(chain, broker):
    with playing(f"{chain(-1)} ! clocksync ! npumqttsink broker={broker.url}"):
        wait_until(broker.events)
    wait_until(lambda: broker.messages("status")[-1] == ("gst-npu/status", "offline"))


def test_keeps_the_newest_events_in_a_full_queue(chain, broker, capfd):
    broker.kill()
    line = also_to_json(chain(30))
    with playing(f"{line} ! npumqttsink broker={broker.url} send=all max-queued=10") as process:
        wait_until(lambda: len(read_frames()) == 30)
        broker.start()
        assert process.wait() == 0
    wait_until(lambda: len(broker.events()) == 10)
    assert list(broker.events()) == [event["id"] for event in read_events()[-10:]]
    assert not broker.messages("results")
    assert re.search(r"\d+ messages for the broker \S+ are lost", "".join(capfd.readouterr()))


@pytest.fixture
def guarded(tmp_path, program):
    """A broker that wants TLS and a password, and takes only topics below gst-npu."""
    for name in ("broker", "other"):
        program(
            *(find_program("openssl"), "req", "-x509", "-nodes", "-newkey", "ec"),
            *("-pkeyopt", "ec_paramgen_curve:P-256", "-subj", f"/CN={name}"),
            *("-addext", "subjectAltName=IP:127.0.0.1"),
            *("-keyout", f"{name}.key", "-out", f"{name}.pem"),
        )
    program(find_program("mosquitto_passwd"), "-b", "-c", "passwords", "me", "se:cret é")
    Path("rules").write_text("user me\ntopic gst-npu/#\n")
    Path("right").write_bytes("\ufeffme:se:cret é\r\n".encode())
    Path("wrong").write_text("me\nse:cret\n")
    files = {
        "certfile": "broker.pem",
        "keyfile": "broker.key",
        "cafile": "other.pem",
        "password_file": "passwords",
        "acl_file": "rules",
    }
    settings = [f"{key} {tmp_path / name}" for key, name in files.items()]
    with Mosquitto(tmp_path, "require_certificate true", *settings).listening() as broker:
        yield broker


def guarded_sink(broker, host="127.0.0.1"):
    return (
        f"npumqttsink broker=mqtts://{host}:{broker.guarded_port} credentials=right "
        "cert-file=other.pem key-file=other.key"
    )


def test_sends_through_tls_with_credentials(chain, guarded, launch, monkeypatch):
    launch(f"{chain(4)} ! {guarded_sink(guarded)} ca-file=broker.pem")
    monkeypatch.setenv("SSL_CERT_FILE", "broker.pem")
    launch(f"{chain(4)} ! {guarded_sink(guarded)}")
    wait_until(lambda: len(guarded.events()) == 8)


def test_falls_back_to_mqtt_3(chain):
    """A stand-in for an older broker refuses version 5, as section 3.1.2.2 of MQTT 3.1.1 says."""
    versions = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(60)
        with playing(f"{chain(1)} ! npumqttsink broker=127.0.0.1:{server.getsockname()[1]}"):
            for code in (1, 0):
                with server.accept()[0] as link:
                    versions.append(link.recv(999).partition(b"MQTT")[2][0])
                    link.sendall(bytes([0x20, 2, 0, code]))
                    reply = link.recv(999)
    assert versions == [5, 4]
    assert b"online" in reply


@pytest.mark.slow
@pytest.mark.parametrize(
    ("host", "properties", "cause"),
    [
        ("127.0.0.1", "ca-file=broker.pem credentials=wrong", "refused us: Not authorized"),
        ("127.0.0.1", "ca-file=other.pem", "certificate verify failed"),
        ("127.0.0.1", "", "certificate verify failed"),
        ("localhost", "ca-file=broker.pem", "host name verification failed"),
        ("127.0.0.1", "ca-file=broker.pem topic=a status-topic=gst-npu/a", "refuses them"),
    ],
)
def test_says_why_nothing_arrives(chain, guarded, loud, host, properties, cause):
    said = loud(f"{chain(4)} ! {guarded_sink(guarded, host)} {properties}")
    assert cause in said
    assert "cret" not in said
    assert not guarded.events()


@pytest.mark.parametrize(
    ("properties", "cause"),
    [
        ("broker=http://127.0.0.1:1", "write mqtt://HOST:PORT"),
        ("broker=mqtt://me:secret@127.0.0.1:1", "put USER:PASSWORD in a file"),
        ("topic=a/#", "no + or #"),
        ("credentials=absent", "absent: cannot be read"),
        ("credentials=/dev/null", "write one line, USER:PASSWORD"),
        ("ca-file=ca.pem", "start the address with mqtts://"),
    ],
)
def test_refuses_wrong_settings(loud, tmp_path, properties, cause):
    url = Mosquitto(tmp_path).url
    said = loud(f"videotestsrc ! npumqttsink broker={url} {properties}", status=255)
    assert cause in said
    assert "secret" not in said


def test_saves_a_picture_for_each_event(chain, launch):
    line = f"{chain(4, HOSTILE * 9)} ! videoconvert ! video/x-raw,format=NV12,colorimetry=bt709"
    launch(f"{line} ! npusnapshot folder=a/b source=../c ! npujson ! filesink location=out.jsonl")

    events = read_events()
    assert {path.name for path in Path("a/b").iterdir()} == {event["snapshot"] for event in events}
    for event, colour in zip(events, [(255, 0, 0), (0, 0, 0)] * 2, strict=True):
        _, source, name, *rest = map(unquote, event["snapshot"].split("_"))
        assert (source, rest) == ("../c", [event["type"], "red", f"{event['id']}.jpg"])
        assert name.startswith(HOSTILE[:8])
        with Image.open(Path("a/b", event["snapshot"])) as picture:
            assert picture.size == (320, 240)
            assert picture.getpixel((120, 150)) == pytest.approx(colour, abs=8)


def test_deletes_only_its_oldest_pictures(chain, launch):
    Path("kept").mkdir()
    Path("kept/0-holiday.jpg").write_bytes(bytes(100_000))
    for frames in (6, 3):
        sink = "npujson ! filesink location=out.jsonl"
        launch(f"{chain(frames)} ! clocksync ! npusnapshot folder=kept max-bytes=17000 ! {sink}")

    names = sorted(path.name for path in Path("kept").iterdir())
    assert names[0] == "0-holiday.jpg"
    assert names[2:] == [event["snapshot"] for event in read_events()]


def test_passes_events_on_when_it_cannot_save(chain, loud):
    sink = "npujson ! filesink location=out.jsonl"
    said = loud(f"{chain(4)} ! npusnapshot folder=kept max-bytes=1 ! {sink}")
    assert said.count("cannot save snapshots") == 1
    assert ["snapshot" in event for event in read_events()] == [False] * 4
