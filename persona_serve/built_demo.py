"""The bundle of a demo that ships as an adapter. It is built on first use, and kept beside its base model."""

import hashlib
import sys
from pathlib import Path

from filelock import FileLock
from huggingface_hub import constants

from model_core import __version__
from model_core.bundle import verify
from model_core.digests import digest
from model_core.errors import PersonaError


def built_bundle(adapter: Path) -> Path:
    shipped = [__version__, *map(digest, sorted(adapter.iterdir()))]
    version = hashlib.sha256(repr(shipped).encode()).hexdigest()[:16]
    bundle = Path(constants.HF_ASSETS_CACHE, "persona-serve", version, adapter.name)
    if _is_whole(bundle):
        return bundle
    from export.backbone.adapter import build_bundle

    try:
        bundle.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(bundle.parent / ".lock"):
            if not _is_whole(bundle):  # else another process built it while this one waited
                print(
                    f"Building {adapter.name} from its base model, which is downloaded once.", file=sys.stderr
                )
                build_bundle(adapter, bundle)
    except OSError as error:
        raise PersonaError(
            f"{adapter.name} could not be built in {bundle.parent}: {error}. "
            "Set HF_HOME to a folder that you can write to, with 500 MB free."
        ) from error
    return bundle


def _is_whole(bundle: Path) -> bool:
    try:
        return bool(verify(bundle))
    except PersonaError:
        return False
