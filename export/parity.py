"""Checks a runtime against the checkpoint, at batch sizes and lengths that no trace has seen."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch

from export.calibration import random_personas, self_play
from model_core.errors import PersonaError
from model_core.network.network import Network
from model_core.runtime.runtime import Floats, Runtime, State, pad

TOLERANCES = {"fp32": 1e-3, "fp16": 0.05, "int8": 0.15}
"""The most that a pair's log-probabilities may differ on average over its tokens, in nats."""
PAIRS = 11


class Reference:
    """Pairs that the network sampled, and their log-probabilities as training computes them."""

    @torch.no_grad()
    def __init__(self, network: Network) -> None:
        settings, sizes = network.spec.architecture, network.spec.personas.sizes
        *rounds, replies = self_play(network, PAIRS)
        tokenizer = network.spec.tokenizer
        talk = [token for turns in rounds for turn in turns for token in turn]
        posts: list[Sequence[int]] = [
            [],
            talk * settings.window,
            *rounds[-1][2:],
        ]  # the shortest, the longest, and usual ones
        self.sources = [tokenizer.join_turns([post], settings.window)[0] for post in posts]
        self.replies = [[*reply, tokenizer.eos] for reply in replies]
        persona = random_personas(PAIRS, sizes)
        noise, target = torch.randn(PAIRS, settings.latent_size), torch.from_numpy(pad(self.replies))
        self.personas, self.noise = persona.tolist(), noise.numpy()
        context, condition = network.encode(torch.from_numpy(pad(self.sources)), persona)
        z = None if network.latent is None else network.latent.prior(condition).draw(noise)
        logits = network.vocabulary(network.features(context, network.start(condition, z), target))
        self.log_probs = [
            part.numpy() for part in logits.log_softmax(-1).split([len(r) for r in self.replies])
        ]

    def check(self, runtime: Runtime) -> float:
        """The worst pair's difference. Raises if it is beyond the tolerance."""
        backend = runtime.backend
        worst = float(np.max(list(self._differences(runtime))))
        if not worst <= TOLERANCES[backend.precision]:
            raise PersonaError(
                f"The {backend.name} {backend.precision} graphs disagree with the checkpoint by {worst:.3g} "
                f"nats a token (the limit is {TOLERANCES[backend.precision]}), so no bundle was written."
            )
        return worst

    def _differences(self, runtime: Runtime) -> Iterator[float]:
        def encode(rows: list[int]) -> State:
            return runtime.encode(
                [self.sources[r] for r in rows], [self.personas[r] for r in rows], self.noise[rows]
            )

        def joined(rows: list[int]) -> State:
            later = runtime.join(encode([*range(1, 8)]), encode([*range(8, PAIRS)]))
            return runtime.select(runtime.join(encode([0]), later), np.array(rows))

        for rows in ([*range(PAIRS)], [3], [9, 0, 4]):
            followed = runtime.follow(joined(rows), [self.replies[row] for row in rows])[0]
            fed = np.full((len(rows), 5), runtime.spec.tokenizer.bos)
            first = runtime.step(joined(rows), fed, 0 * fed, 2)
            for place, row in enumerate(rows):
                exact: Floats = self.log_probs[row]
                gaps = [
                    followed[place, : len(exact)] - exact[np.arange(len(exact)), self.replies[row]],
                    first.log_probs[place, -1] - exact[0, first.best[place, -1]],
                    first.log_probs[place, -1, :1] - exact[0].max(),
                ]
                yield float(np.abs(np.concatenate(gaps)).mean())
