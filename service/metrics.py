"""Prometheus metrics. With several workers each writes to files in one folder, and a scrape sums them."""

import os

from prometheus_client import (
    REGISTRY,
    CollectorRegistry,
    Counter,
    Gauge,
    Histogram,
    generate_latest,
    multiprocess,
)

REQUESTS = Counter("persona_requests", "HTTP requests answered.", ["route", "status"])
CUT_OFF = Counter("persona_cut_off", "Connections closed for bad HTTP or at a limit.", ["status"])
LATENCY = Histogram(
    "persona_request_seconds",
    "Time to answer a request that succeeded.",
    ["route"],
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 60),
)
QUEUED = Gauge("persona_queued", "Requests waiting to start.", multiprocess_mode="livesum")
RUNNING = Gauge("persona_running", "Requests being decoded.", multiprocess_mode="livesum")
BATCH_SIZE = Histogram(
    "persona_batch_size", "Requests in each decoder step.", buckets=[2**power for power in range(11)]
)
COMPUTED = Counter("persona_computed", "Requests that a model finished.")
DROPPED = Counter("persona_dropped", "Requests given up unfinished, as no caller waited for them any more.")
CACHE = Counter("persona_cache", "Cacheable requests, by where the reply came from.", ["result"])
HITS, MISSES, SHARED = (CACHE.labels(result) for result in ("hit", "miss", "shared"))
ERRORS = Counter("persona_errors", "Faults that an operator should look into.", ["source"])
MODEL_ERRORS, CACHE_ERRORS, RELOAD_ERRORS = (ERRORS.labels(source) for source in ("model", "cache", "reload"))
REDIS_UP = Gauge("persona_redis_up", "Workers that reach Redis.", multiprocess_mode="livesum")


def scrape() -> bytes:
    if "PROMETHEUS_MULTIPROC_DIR" not in os.environ:
        return generate_latest(REGISTRY)
    registry = CollectorRegistry()
    multiprocess.MultiProcessCollector(registry)  # type: ignore[no-untyped-call]
    return generate_latest(registry)
