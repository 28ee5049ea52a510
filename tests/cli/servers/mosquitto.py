"""The real Mosquitto on loopback, and its own subscriber."""

import contextlib
import getpass
import json
import shutil
import signal
import socket
import subprocess

import pytest

from . import Server, wait_until


def find_program(name):
    path = shutil.which(name) or shutil.which(name, path="/usr/sbin")
    if not path:
        pytest.skip(f"needs {name}, which ./dev installs")
    return path


class Mosquitto(Server):
    """It keeps the subscriber's session on disk, so what it takes after a restart is heard."""

    def __init__(self, folder, *settings):
        """`settings` are for a second listener, on `guarded_port`."""
        super().__init__(folder)
        self.url = f"mqtt://127.0.0.1:{self.port}"
        self.heard = folder / "heard.jsonl"
        self.guarded_port = Server(folder).port
        lines = [
            f"user {getpass.getuser()}",
            "per_listener_settings true",
            "persistence true",
            f"persistence_location {folder}/",
            "max_queued_messages 0",
            "log_type all",
            f"listener {self.port} 127.0.0.1",
            "allow_anonymous true",
        ]
        if settings:
            lines += [f"listener {self.guarded_port} 127.0.0.1", *settings]
        (folder / "mosquitto.conf").write_text("\n".join(lines) + "\n")
        self.database = folder / "mosquitto.db"
        self.command = [find_program("mosquitto"), "-c", folder / "mosquitto.conf"]

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    @contextlib.contextmanager
    def listening(self):
        command = [find_program("mosquitto_sub"), "-h", "127.0.0.1", "-p", str(self.port)]
        command += ["-c", "-i", "ear", "-q", "1", "-t", "#", "-F", "%j"]
        with (
            self.running(),
            self.heard.open("w") as out,
            subprocess.Popen(command, stdout=out) as subscriber,
        ):
            try:
                wait_until(lambda: "SUBACK to ear" in self.log.read_text())
                self.process.send_signal(signal.SIGUSR1)
                wait_until(self.database.exists)
                yield self
            finally:
                subscriber.kill()

    def messages(self, part=""):
        lines = self.heard.read_text().split("\n")[:-1]
        return [(m["topic"], m["payload"]) for m in map(json.loads, lines) if part in m["topic"]]

    def events(self):
        """By id, since one may come twice."""
        events = (json.loads(payload) for _, payload in self.messages("/events/"))
        return {event["id"]: event for event in events}
