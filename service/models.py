"""The loaded models, and their replacement while the service runs."""

import gc
import hashlib
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from model_core.engine import Engine, check_engines
from model_core.options import EngineOptions
from service import metrics

log = logging.getLogger(__name__)


class Models:
    """A bundle is replaced in two steps, `stage` and `commit`, so that several workers can agree between.

    One thread at a time may do that. A request that has chosen its engine finishes on that engine.
    """

    def __init__(self, bundles: Sequence[Path], options: EngineOptions) -> None:
        self._bundles = bundles
        self._options = options
        loaded = [self._load(bundle) for bundle in bundles]
        self.engines = [engine for engine, _ in loaded]
        self.fingerprints = [fingerprint for _, fingerprint in loaded]
        """Equal in two workers when they have loaded the same bundle and block list."""
        self._staged: tuple[Engine, str] | None = None
        check_engines(self.engines)

    def reload(self) -> None:
        """For a lone worker."""
        for place in range(len(self.engines)):
            self.commit(place, self.stage(place))
        self.announce()

    def stage(self, place: int) -> str | None:
        """Load a bundle again without serving it. Returns its fingerprint, or None if it does not load."""
        try:
            self._staged = self._load(self._bundles[place])
        except Exception as error:
            self._refuse(place, error)
            return None
        return self._staged[1]

    def commit(self, place: int, agreed: str | None) -> None:
        """Serve what was staged if it has this fingerprint, and else forget it."""
        if self._staged and self._staged[1] == agreed:
            self.engines[place], self.fingerprints[place] = self._staged
        elif self._staged:
            self._refuse(place, "Another worker did not load the same files.")
        self._staged = None
        gc.unfreeze()  # or a replaced model with a reference cycle would stay for good
        gc.collect()
        gc.freeze()

    def announce(self) -> None:
        serving = ", ".join(f"{engine.name} (version {engine.version})" for engine in self.engines)
        log.info("Reload finished. Serving %s.", serving)

    def _refuse(self, place: int, cause: object) -> None:
        metrics.RELOAD_ERRORS.inc()
        engine = self.engines[place]
        log.error("Reload refused, so %s stays at version %s: %s", engine.name, engine.version, cause)

    def _load(self, bundle: Path) -> tuple[Engine, str]:
        block_lists = hashlib.sha256()
        for path in filter(None, (self._options.block_list, self._options.block_extra)):
            with suppress(OSError):  # the engine says what is wrong with the file
                block_lists.update(path.read_bytes())
        engine = Engine(bundle, self._options)
        engine.warm_up()
        return engine, f"{engine.version} {block_lists.hexdigest()}"
