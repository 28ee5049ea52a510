"""A gst-npu run that goes on while a test follows its lines and its messages."""

import contextlib
import json
import subprocess
import threading

PATIENCE = 120


def camera(pattern):
    """320x240, at 30 frames a second."""
    return f"testbin://video,is-live=true,pattern={pattern}"


def inputs(*names):
    return [f"--input={name}" for name in names]


class Watch:
    def __init__(self, child):
        self.child = child
        self.lines, self.messages = [], []
        self.changed = threading.Condition()
        self.readers = [
            threading.Thread(target=self.read, args=(child.stdout, self.lines, json.loads)),
            threading.Thread(target=self.read, args=(child.stderr, self.messages, str)),
        ]
        self.open = len(self.readers)
        for reader in self.readers:
            reader.start()

    def read(self, stream, into, parse):
        for line in stream:
            with self.changed:
                into.append(parse(line))
                self.changed.notify_all()
        with self.changed:
            self.open -= 1
            self.changed.notify_all()

    def wait(self, condition):
        with self.changed:
            self.changed.wait_for(lambda: condition() or not self.open, PATIENCE)
            assert condition(), self.messages

    def of(self, source):
        return [line for line in self.lines if line["source"] == source]

    def wait_for_lines(self, source, count=3):
        """Wait for that many more."""
        count += len(self.of(source))
        self.wait(lambda: len(self.of(source)) >= count)

    def wait_for_message(self, text, count=1):
        self.wait(lambda: sum(text in message for message in self.messages) >= count)

    def finish(self, status=0, terminate=True):
        if terminate:
            self.child.terminate()
        assert self.child.wait(PATIENCE) == status, self.messages
        self.wait(lambda: not self.open)
        errors = "".join(self.messages)
        assert "-CRITICAL" not in errors
        assert "-WARNING" not in errors
        return errors


@contextlib.contextmanager
def watch(*arguments):
    command = ["gst-npu", "run", *map(str, arguments)]
    with subprocess.Popen(command, stdout=-1, stderr=-1, text=True) as child:
        try:
            yield Watch(child)
        finally:
            child.kill()
