"""A Hugging Face hub on loopback, which can drop, hold and refuse its downloads."""

import hashlib
import json
import threading
from collections import deque
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

COMMIT = "c0" * 20
LARGE = (".safetensors", ".model")


class Hub:
    def __init__(self):
        self.url = ""
        self.models = {}  # by name: each file's bytes
        self.starts = []  # the first byte asked for, in each download of a large file
        self.drops = deque()  # for the next downloads: the offset at which each is cut
        self.hold_at = None  # downloads stop at this offset until `released`
        self.released = threading.Event()
        self.is_down = False
        self.resumes = True
        self.damages = False
        self._sums = {}

    def add(self, model, files):
        self.models[model] = files
        for name, data in files.items():
            self._sums[model, name] = hashlib.sha256(data).hexdigest()

    def entry(self, model, name):
        """As the real hub lists a file that it keeps in Xet."""
        size, checksum = len(self.models[model][name]), self._sums[model, name]
        entry = {"type": "file", "path": name, "size": size, "oid": checksum[:40]}
        if name.endswith(LARGE):
            entry["lfs"] = {"oid": checksum, "size": size, "pointerSize": 134}
            entry["xetHash"] = checksum[::-1]
        return entry

    def environment(self, folder):
        return {
            "HF_ENDPOINT": self.url,
            "HF_HUB_CACHE": str(folder / "hub"),
            "HF_HUB_DISABLE_XET": "0",
            "HF_HUB_DISABLE_IMPLICIT_TOKEN": "1",
            "HF_XET_CACHE": str(folder / "xet"),
        }


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub = self.server.hub
        owner, name, *rest = urlsplit(self.path).path.removeprefix("/api/models").split("/")[1:]
        model = f"{owner}/{name}"
        if hub.is_down or model not in hub.models:
            self._head(503 if hub.is_down else 404, 0)
        elif rest[:1] == ["resolve"]:
            with suppress(ConnectionError):
                self._file(hub, model, "/".join(rest[2:]))
        else:
            tree = [hub.entry(model, each) for each in hub.models[model]]
            body = json.dumps(tree if rest[:1] == ["tree"] else {"id": model, "sha": COMMIT})
            self._head(200, len(body))
            self.wfile.write(body.encode())

    def _file(self, hub, model, name):
        entry, data = hub.entry(model, name), memoryview(hub.models[model][name])
        start = int(self.headers.get("Range", "0").removeprefix("bytes=").rstrip("-"))
        end = len(data)
        if self.command == "GET" and "lfs" in entry:
            hub.starts.append(start)
            end = hub.drops.popleft() if hub.drops else end
        start = start if hub.resumes else 0
        etag = entry.get("lfs", entry)["oid"]
        self._head(206 if start else 200, len(data) - start, ETag=etag)
        if self.command == "HEAD":
            return
        if (hold_at := hub.hold_at) and start <= hold_at < end:
            self.wfile.write(data[start:hold_at])
            hub.released.wait()
            start = hold_at
        self.wfile.write(bytes(end - start) if hub.damages else data[start:end])

    def _head(self, status, length, **more):
        self.send_response(status)
        for name, value in {"Content-Length": length, "X-Repo-Commit": COMMIT, **more}.items():
            self.send_header(name, value)
        self.end_headers()


@contextmanager
def hub_server():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.hub = hub = Hub()
        hub.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield hub
        finally:
            hub.released.set()
            server.shutdown()


@contextmanager
def hub_of_this_process(folder, monkeypatch):
    """The library reads its environment once, as it is imported."""
    from huggingface_hub import constants

    with hub_server() as hub:
        template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(folder / "hub"))
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_XET", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr("openher_models.hub.PAUSES", (0, 0))
        yield hub
