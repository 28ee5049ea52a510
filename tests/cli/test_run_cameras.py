"""gst-npu run and RTSP cameras that come and go, against GStreamer's RTSP server."""

import contextlib
import functools
import itertools
import os
import resource
import signal
from pathlib import Path

import numpy as np
import pytest
from scene import parse_lines, picture
from servers.rtsp import Server, need_library
from watch import inputs, watch


def log_in(*names, password="secret"):
    return inputs(*[name.replace("://", f"://me:{password}@") for name in names])


@pytest.fixture(scope="module")
def rtsp_library():
    need_library()


@pytest.fixture
def new_server(rtsp_library):
    with contextlib.ExitStack() as stack:
        yield lambda: stack.enter_context(contextlib.closing(Server()))


def assert_unbroken(lines, colour):
    assert [line["frame"] for line in lines] == list(range(len(lines)))
    assert all(a["time"] <= b["time"] for a, b in itertools.pairwise(lines))
    assert {found["label"] for line in lines for found in line["detections"]} == {colour}


def test_cameras_come_and_go(cells, new_server):
    """One story, since each silence takes seconds. Each loss is met over UDP and over TCP."""
    steady, shaky, absent = new_server(), new_server(), new_server()
    good, short = steady.name("blue"), steady.name("short")
    bad = [shaky.name("red"), shaky.name("red", "rtspt")]
    picture().save("a.png")
    steady.start()

    def expect_return(message, count):
        for name in bad:
            run.wait_for_message(f" {message} to {name} ", count)
            run.wait_for_lines(name)

    with (
        watch(cells, "-i", "a.png", *log_in(absent.name("red"))) as hopeless,
        watch(cells, *log_in(good, short, *bad)) as run,
    ):
        for name in bad:
            run.wait_for_message(f"cannot reach {name}, and will reconnect: ")
        run.wait_for_lines(good)
        shaky.start()
        expect_return("connected", 1)

        shaky.kill()
        for name in bad:
            run.wait_for_message(f"lost {name}, and will reconnect: ")
        run.wait_for_lines(good)
        shaky.start()
        expect_return("reconnected", 1)

        shaky.process.send_signal(signal.SIGSTOP)
        for name in bad:
            run.wait_for_message(f"lost {name}, and will reconnect: no frame came for 5 s")
        run.wait_for_lines(good)
        shaky.process.send_signal(signal.SIGCONT)
        expect_return("reconnected", 2)

        run.wait_for_message(f"lost {short}, and will reconnect: the server ended the stream")
        run.wait(lambda: len(run.of(short)) > 8)
        shaky.process.send_signal(signal.SIGSTOP)
        messages = run.finish()
        last_words = hopeless.finish(status=1, terminate=False)

    assert_unbroken(run.of(good), "blue")
    assert_unbroken(run.of(short), "green")
    for name in bad:
        assert_unbroken(run.of(name), "red")
        assert max(b["time"] - a["time"] for a, b in itertools.pairwise(run.of(name))) > 5
    assert f"cannot read {absent.name('red')}: " in last_words
    assert [line["source"] for line in hopeless.lines] == ["a.png"]
    assert "secret" not in messages + last_words


def test_a_wrong_password_is_not_tried_again(npu, cells, new_server):
    server = new_server()
    server.start()
    done = npu("run", cells, *log_in(server.name("red"), password="guess"), status=1)
    (message,) = done.stderr.splitlines()
    assert message.startswith(f"gst-npu: cannot read {server.name('red')}: Unauthorized")
    assert "guess" not in message


@pytest.mark.parametrize(
    ("uri", "shown"),
    [
        ("none://me:p@ss@host:554/a", "none://host:554/a"),
        ("none://me:p#s/s?@host/a", "none://host/a"),
        ("none://host:554/a@b", "none://host:554/a@b"),
        ("none://host/a?user=me&password=pass&b=1", "none://host/a?user=&password=&b=1"),
    ],
)
def test_awkward_passwords_are_hidden(npu, uri, shown):
    assert f"cannot read {shown}: " in npu("run", "any.yaml", "-i", uri, status=1).stderr


def test_credentials_come_from_the_environment_or_a_file(npu, cells, new_server, monkeypatch):
    server = new_server()
    server.start()
    Path("password").write_text("secret\n")
    monkeypatch.setenv("NPU_CAMERA_USER", "me")
    monkeypatch.setenv("NPU_CAMERA_PASSWORD_FILE", "password")
    monkeypatch.setenv("GST_DEBUG", "npusrc:6")
    uri = server.name("red").replace("://", "://{NPU_CAMERA_USER}:{NPU_CAMERA_PASSWORD}@")
    done = npu("run", cells, "-i", uri, "-n", 1)
    assert parse_lines(done.stdout)[0]["source"] == server.name("red")
    assert "is decoded by" in done.stderr
    assert "secret" not in done.stderr


def test_cameras_that_differ_only_in_their_secrets_stay_apart(cells, new_server):
    server = new_server()
    server.start()
    names = [f"{server.name('red')}?password={word}" for word in ("a", "b")]
    with watch(cells, *log_in(*names)) as run:
        run.wait(lambda: len({line["source"] for line in run.lines} | set(run.messages)) >= 2)
    shown = f"{server.name('red')}?password="
    assert f"{shown}#2" in str(run.lines) + str(run.messages)


def test_a_slow_pipeline_loses_whole_frames_and_damages_none(program, new_server):
    """With one key frame, a lost packet would leave pieces of the ball behind."""
    server = new_server()
    server.start()
    uri = server.name("ball", "rtspt").replace("://", "://me:secret@")
    slow = "identity sleep-time=250000 ! filesink location=frames sync=false"
    done = program("gst-launch-1.0", "npusrc", f"uri={uri}", "num-buffers=16", "!", *slow.split())
    assert "so some are dropped" in done.stdout + done.stderr
    luma = np.fromfile("frames", np.uint8).reshape(16, -1)[:, : 160 * 120].reshape(16, 120, 160)
    for frame in luma:
        rows, columns = np.nonzero(frame > 128)
        assert len(rows) == pytest.approx(np.pi * 19.5**2, rel=0.1)
        assert max(np.ptp(rows), np.ptp(columns)) <= 42


def test_descriptors_are_raised_or_the_run_is_refused(npu, cells):
    """Each of these pipes and its pipeline takes a few."""
    names = [f"pipe{i}" for i in range(12)]
    for name in names:
        os.mkfifo(name)
    picture().save("a.png")

    def run(limits, status):
        limit = functools.partial(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
        return npu("run", cells, *inputs(*names, "a.png"), "-n", 1, status=status, preexec_fn=limit)

    assert len(parse_lines(run((24, 1024), 0).stdout)) == 1
    assert "13 streams may need" in run((24, 24), 1).stderr
