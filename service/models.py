"""The loaded models, and their replacement while the service runs."""

import asyncio
import gc
import logging
from collections.abc import Sequence
from pathlib import Path

from model_core.engine import Engine, check_names
from model_core.options import EngineOptions
from service import metrics

log = logging.getLogger(__name__)


class Models:
    def __init__(self, bundles: Sequence[Path], options: EngineOptions) -> None:
        self._bundles = bundles
        self._options = options
        self.engines = [self._load(bundle) for bundle in bundles]
        check_names(self.engines)

    async def reload(self) -> None:
        """Each bundle on its own. A request that has chosen its engine finishes on that engine."""
        for place, bundle in enumerate(self._bundles):
            try:
                self.engines[place] = await asyncio.to_thread(self._load, bundle)
            except Exception as error:
                metrics.RELOAD_ERRORS.inc()
                name, version = self.engines[place].name, self.engines[place].version
                log.error("Reload refused, so %s stays at version %s: %s", name, version, error)
        gc.unfreeze()  # or a replaced model with a reference cycle would stay for good
        gc.collect()
        gc.freeze()
        log.info("Reload finished. Serving %s.", self)

    def _load(self, bundle: Path) -> Engine:
        engine = Engine(bundle, self._options)
        engine.warm_up()
        return engine

    def __str__(self) -> str:
        return ", ".join(f"{engine.name} (version {engine.version})" for engine in self.engines)
