"""Replies in your own process."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from model_core.engine import Engine, Job, check_engines, choose_engine
from model_core.errors import RequestError
from model_core.options import EngineOptions
from model_core.request import Reply, parse_request
from persona_serve.locations import locate_all

Location = str | os.PathLike[str]


class Responder:
    """Answers from a bundle, from several, or from the demos. Nothing is cached.

    The options are `device`, `runtime`, `precision`, `threads`, `block_list`, `block_extra`, `source` and
    `min_match`.
    """

    def __init__(self, bundle: Location | Sequence[Location] | None = None, **options: Any) -> None:
        given = [bundle] if isinstance(bundle, str | os.PathLike) else bundle or []
        folders = locate_all([Path(location) for location in given])
        self.engines = [Engine(folder, EngineOptions(**options)) for folder in folders]
        check_engines(self.engines)

    def respond(self, post: str, **fields: Any) -> Reply:
        """The fields are those of POST /respond. A bad request raises RequestError."""
        (outcome,) = self.respond_many([{"post": post, **fields}])
        if isinstance(outcome, RequestError):
            raise outcome
        return outcome

    def respond_many(self, requests: Iterable[Mapping[str, Any] | str | bytes]) -> list[Reply | RequestError]:
        """Each request is a dict or JSON text. A bad one gets its RequestError in place of a reply."""
        outcomes: dict[int, Reply | RequestError] = {}
        work: dict[Engine, dict[int, Job]] = defaultdict(dict)
        for place, fields in enumerate(requests):
            try:
                request = parse_request(fields)
                engine = choose_engine(self.engines, request)
                work[engine][place] = engine.prepare(request)
            except RequestError as error:
                outcomes[place] = error
        for engine, jobs in work.items():
            outcomes.update(zip(jobs, engine.answer(list(jobs.values())), strict=True))
        return [outcomes[place] for place in range(len(outcomes))]
