"""Chromium, through the W3C's WebDriver protocol."""

import contextlib
import http.client
import json
import os

from . import Server
from .mosquitto import find_program

ELEMENT = "element-6066-11e4-a52e-4f735466cecf"


class Browser(Server):
    def __init__(self, folder):
        folder.mkdir()
        super().__init__(folder)
        self.command = [find_program("chromedriver"), f"--port={self.port}"]
        self.env["HOME"] = str(folder)
        self.session = ""

    def is_ready(self):
        with contextlib.suppress(OSError):
            return self.get("/status")[0] == 200
        return False

    def post(self, path, **body):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port, 240)) as link:
            link.request("POST", f"/session{self.session}{path}", json.dumps(body))
            reply = link.getresponse()
            value = json.load(reply)["value"]
        assert reply.status == 200, value
        return value

    def open(self, url):
        """It can reach nothing but loopback. Chromium has no sandbox for root."""
        arguments = ["--headless", "--disable-gpu", "--disable-dev-shm-usage", "--no-proxy-server"]
        arguments += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        arguments += ["--window-size=1280,900", *["--no-sandbox"] * (os.getuid() == 0)]
        wanted = {"goog:chromeOptions": {"args": arguments}, "unhandledPromptBehavior": "ignore"}
        self.session = "/" + self.post("", capabilities={"alwaysMatch": wanted})["sessionId"]
        self.post("/url", url=url)

    def read(self, selector, field="textContent"):
        script = "return [...document.querySelectorAll(arguments[0])].map(n => n[arguments[1]])"
        return self.post("/execute/sync", script=script, args=[selector, field])

    def find(self, selector):
        return self.post("/element", using="css selector", value=selector)

    def type(self, selector, text):
        self.post(f"/element/{self.find(selector)[ELEMENT]}/clear")
        self.post(f"/element/{self.find(selector)[ELEMENT]}/value", text=text)

    def click(self, selector, across=0.5, down=0.5):
        width, height = (self.read(selector, f"offset{side}")[0] for side in ("Width", "Height"))
        place = {"x": round((across - 0.5) * width), "y": round((down - 0.5) * height)}
        steps = [
            {"type": "pointerMove", "origin": self.find(selector), **place},
            {"type": "pointerDown", "button": 0},
            {"type": "pointerUp", "button": 0},
        ]
        self.post("/actions", actions=[{"type": "pointer", "id": "mouse", "actions": steps}])
