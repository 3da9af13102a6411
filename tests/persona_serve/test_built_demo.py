"""A tiny adapter, whose base model comes from a stand-in for huggingface.co on loopback."""

import hashlib
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.processes import free_port
from persona_serve import Responder
from recipes import ship_adapter
from tests.llama import adapted
from tests.toy import write_run

REVISION = "a" * 40
BUILD = """
import sys, pathlib
from model_core.errors import PersonaError
from persona_serve.built_demo import built_bundle
try:
    print(built_bundle(pathlib.Path(sys.argv[1])))
except PersonaError as error:
    sys.exit(str(error))
assert not {"torch", "onnx"} & set(sys.modules)
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        content = self.server.files[self.path.rpartition("/")[2]]
        self.send_response(200)
        self.send_header("X-Repo-Commit", REVISION)
        self.send_header("ETag", hashlib.sha256(content).hexdigest())
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        return content

    def do_GET(self):
        content = self.do_HEAD()
        self.server.on_download(self.path)
        self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def hub(base_folder):
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.files = {path.name: path.read_bytes() for path in base_folder.iterdir()}
        server.on_download = lambda _: None
        server.handle_error = lambda *_: None
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def adapter(base_folder, tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapter")
    ship_adapter.main(write_run(adapted(base_folder), folder / "run"), folder / "demo")
    model = json.loads((folder / "demo" / "model.json").read_text())
    model["base"] |= {"name": "toys/tiny-llama", "revision": REVISION}
    (folder / "demo" / "model.json").write_text(json.dumps(model))
    return folder / "demo"


def start(adapter, home, port, **variables):
    own = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
    own |= {
        "HF_HOME": str(home),
        "HF_ENDPOINT": f"http://127.0.0.1:{port}",
        "NO_PROXY": "127.0.0.1",
    } | variables
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", BUILD, adapter], env=own, **pipes)


def build(*arguments, **variables):
    """The bundle's path, or None, and what was printed on stderr."""
    with start(*arguments, **variables) as process:
        path, errors = process.communicate()
    return path.strip() if process.returncode == 0 else None, errors


def test_failed_attempts_say_what_to_do_and_leave_nothing_in_the_way(adapter, hub, tmp_path):
    port, whole = hub.server_port, hub.files["model.safetensors"]
    path, errors = build(adapter, tmp_path, port, HF_HUB_OFFLINE="1")
    assert (path, "Check the connection and repeat" in errors) == (None, True)

    with start(adapter, tmp_path, port) as process:
        hub.on_download = lambda path: path.endswith("safetensors") and process.kill()
        assert process.wait() < 0
    hub.on_download = lambda _: None

    hub.files["model.safetensors"] = whole[:-1] + bytes([whole[-1] ^ 1])
    path, errors = build(adapter, tmp_path, port)
    assert (path, "expected SHA-256" in errors) == (None, True)
    assert not list(tmp_path.glob("assets/**/*.data"))

    hub.files["model.safetensors"] = whole
    path, errors = build(adapter, tmp_path, port)
    assert path, errors
    assert Responder(path).respond("Hello", profile={"name": "Kit"}).model == "demo"


def test_a_built_bundle_needs_no_connection_and_is_built_again_when_damaged(adapter, hub, tmp_path):
    path, _ = build(adapter, tmp_path, hub.server_port)
    assert build(adapter, tmp_path, free_port()) == (path, "")
    (data,) = tmp_path.glob("assets/**/*.data")
    whole = data.read_bytes()
    data.write_bytes(whole[:100])
    assert build(adapter, tmp_path, free_port())[0] == path
    assert data.read_bytes() == whole
