import ast
import re
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.processes import Redis, Service

ROOT = Path(__file__).parents[1]
MAY_IMPORT = {
    "model_core": set(),
    "training": {"model_core"},
    "export": {"model_core"},
    "service": {"model_core"},
}


def imported(path):
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module.split(".")[0]


def modules_after(code):
    """The top-level modules that a fresh interpreter holds after running the code."""
    script = f"{code}\nimport sys; print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, check=True
    )
    return {name.split(".")[0] for name in done.stdout.split()}


@pytest.mark.parametrize("package", MAY_IMPORT)
def test_a_package_imports_only_what_its_layer_allows(package):
    found = {name for path in (ROOT / package).rglob("*.py") for name in imported(path)}
    ours = {*MAY_IMPORT, "persona_serve", "tests", "benchmarks", "recipes"}
    assert found & ours == {package} | MAY_IMPORT[package]


HEAVY = {"torch", "polars", "onnx", "safetensors"}


def test_answering_from_an_onnx_bundle_never_imports_torch(speaker_bundle):
    responder = f"persona_serve.Responder({str(speaker_bundle)!r}, device='cpu')"
    modules = modules_after(f"import persona_serve.cli; {responder}.respond('Hello')")
    assert "onnxruntime" in modules
    assert not modules & HEAVY


def test_no_process_of_the_service_imports_torch(speaker_bundle, tmp_path):
    with Redis(tmp_path) as redis:
        service = Service([speaker_bundle], tmp_path, device="cpu", workers=2, redis_url=redis.url)
        service.env["PYTHONPROFILEIMPORTTIME"] = "1"  # every import, however late, is then in the log
        with service:
            service.respond("Hello")
            chat = {"model": speaker_bundle.name, "messages": [{"role": "user", "content": "Hello"}]}
            assert service.client.post("/v1/chat/completions", json=chat).status_code == 200
            service.reload()
    modules = set(re.findall(r"import time:.*\| +([\w.]+)", service.log))
    assert {"onnxruntime", "service.app", "service.worker", "service.scheduler"} <= modules
    assert not modules & HEAVY


def test_onnx_runtime_keeps_no_telemetry(speaker_bundle, tmp_path, monkeypatch):
    for name in ("ORT_DISABLE_TELEMETRY", "XDG_CACHE_HOME", "CI"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    modules_after(f"import persona_serve; persona_serve.Responder({str(speaker_bundle)!r}).respond('Hello')")
    assert not list(tmp_path.iterdir())


def test_benchmarks_and_recipes_import_no_test():
    paths = [path for folder in ("benchmarks", "recipes") for path in (ROOT / folder).rglob("*.py")]
    assert not {name for path in paths for name in imported(path)} & {"tests", "pytest"}


def test_the_cuda_checks_need_no_web_package():
    modules = modules_after("import benchmarks.cuda")
    assert "torch" in modules
    assert not modules & {"pydantic", "fastapi", "typer", "redis", "uvicorn", "onnxruntime"}
