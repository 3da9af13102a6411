"""Runs deploy/nginx.conf on loopback, changed only in its addresses and its scratch folder."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

CONFIG = Path(__file__).parents[1] / "deploy" / "nginx.conf"
NGINX = shutil.which("nginx", path=os.pathsep.join([os.environ.get("PATH", ""), "/usr/sbin"]))


def loopback_config(folder, port, replica_ports):
    servers = " ".join(f"server 127.0.0.1:{replica} max_fails=0;" for replica in replica_ports)
    changes = {
        "/tmp/": f"{folder}/",
        "listen 8080;": f"listen 127.0.0.1:{port};",
        "resolver 127.0.0.11 valid=2s ipv6=off;": "",
        "server api:8000 resolve max_fails=0;": servers,
    }
    text = CONFIG.read_text()
    for old, new in changes.items():
        assert old in text, f"deploy/nginx.conf no longer has {old!r}"
        text = text.replace(old, new)
    return text


@contextmanager
def nginx(folder, replica_ports):
    """Yield the URL of an nginx before the replicas on these loopback ports. It logs to folder/nginx.log."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    config, log = Path(folder, "nginx.conf").resolve(), Path(folder, "nginx.log")
    config.write_text(loopback_config(config.parent, port, replica_ports))
    command = [NGINX, "-e", "stderr", "-c", config, "-g", "daemon off;"]
    with log.open("w") as output, subprocess.Popen(command, stderr=output) as process:
        try:
            deadline = time.monotonic() + 30
            while not _listens(port):
                assert process.poll() is None, log.read_text()
                assert time.monotonic() < deadline, "nginx did not start"
                time.sleep(0.02)
            yield f"http://127.0.0.1:{port}"
        finally:
            process.terminate()


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
