"""Usage: rtsp_main.py PORT [PATH=LINE...]. GStreamer's RTSP server on loopback.

It has cameras of one colour each, and those of the launch lines, which end in pay0.
It runs under the distribution's Python, and prints a line once it listens.
"""

import sys

import gi

gi.require_versions({"Gst": "1.0", "GstRtsp": "1.0", "GstRtspServer": "1.0"})
from gi.repository import GLib, Gst, GstRtspServer  # noqa: E402

CAMERAS = {"/red": "pattern=red", "/blue": "pattern=blue", "/short": "pattern=green num-buffers=8"}
ENCODE = (
    "video/x-raw,format=I420,width=160,height=120,framerate=20/1"
    " ! x264enc tune=zerolatency speed-preset=ultrafast key-int-max=2 threads=1"
    " ! rtph264pay name=pay0 config-interval=-1"
)

Gst.init([])
server = GstRtspServer.RTSPServer(address="127.0.0.1", service=sys.argv[1])
token = GstRtspServer.RTSPToken()
token.set_string("media.factory.role", "user")
auth = GstRtspServer.RTSPAuth()
auth.add_basic(GstRtspServer.RTSPAuth.make_basic("me", "secret"), token)
server.set_auth(auth)

permissions = GstRtspServer.RTSPPermissions()
for permission in ("access", "construct"):
    permissions.add_permission_for_role("user", f"media.factory.{permission}", True)
addresses = GstRtspServer.RTSPAddressPool()
addresses.add_range("127.0.0.1", "127.0.0.1", 20000, 30000, 0)

lines = {path: f"videotestsrc is-live=true {kind} ! {ENCODE}" for path, kind in CAMERAS.items()}
lines["/ball"] = lines["/red"].replace("=red", "=ball").replace("key-int-max=2", "key-int-max=1000")
lines |= dict(argument.split("=", 1) for argument in sys.argv[2:])

for path, line in lines.items():
    factory = GstRtspServer.RTSPMediaFactory()
    factory.set_launch(line)
    factory.set_permissions(permissions)
    factory.set_address_pool(addresses)
    factory.set_latency(0)
    server.get_mount_points().add_factory(path, factory)

if not server.attach(None):
    sys.exit("cannot listen")
print("listening", flush=True)
GLib.MainLoop().run()
