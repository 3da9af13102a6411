"""A bundle behind LitServe with batching on. benchmarks.http_load starts it, in LitServe's own Python."""

import argparse

import litserve

from model_core.options import usable_cores
from persona_serve import Responder


class Replies(litserve.LitAPI):
    def __init__(self, options):
        super().__init__(options.batch, options.wait, api_path="/respond")
        self.options = options

    def setup(self, device):
        threads = max(1, usable_cores() // self.options.workers)
        self.responder = Responder(self.options.bundle, threads=threads)

    def predict(self, requests):
        return self.responder.respond_many(requests)

    def encode_response(self, reply):
        return reply.model_dump()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("bundle")
    for name, kind in {"port": int, "workers": int, "batch": int, "wait": float, "fast_queue": int}.items():
        parser.add_argument(name, type=kind)
    options = parser.parse_args()
    server = litserve.LitServer(
        Replies(options),
        accelerator="cpu",
        devices=1,
        workers_per_device=options.workers,
        fast_queue=bool(options.fast_queue),
    )
    server.run("127.0.0.1", options.port, num_api_servers=1, log_level="warning", generate_client_file=False)
