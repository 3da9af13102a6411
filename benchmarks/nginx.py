"""Runs deploy/nginx.conf on loopback, changed only in its addresses and its scratch folder."""

from contextlib import contextmanager
from pathlib import Path

from benchmarks.processes import Process, free_port, require_program

CONFIG = Path(__file__).parents[1] / "deploy" / "nginx.conf"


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
    """Yield the URL of an nginx before the replicas on these loopback ports."""
    port, config = free_port(), Path(folder, "nginx.conf").resolve()
    config.write_text(loopback_config(config.parent, port, replica_ports))
    with Process([require_program("nginx"), "-e", "stderr", "-c", config, "-g", "daemon off;"], folder, port):
        yield f"http://127.0.0.1:{port}"
