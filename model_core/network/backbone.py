"""A backbone in training. Pairs that start alike, as those of one persona do, share that start's work."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from model_core.backbone.weights import Array, base_weights, merged_weights
from model_core.checkpoint import ModelSpec
from model_core.network.llama import Llama, attention
from model_core.network.trainable import Losses, Role, Trainable, pair_sums
from model_core.pairs import Batch

PATH_STEP = 32
SCORED_ROWS = 64  # tokens scored at a time, so that their logits stay in the cache


class Backbone(Llama, Trainable):
    def __init__(self, spec: ModelSpec) -> None:
        assert spec.base is not None
        super().__init__(spec.base.shape, len(spec.tokenizer), spec.architecture.lora_rank)
        self.spec = spec
        self.load(base_weights(spec.base, len(spec.tokenizer)))

    def roles(self) -> dict[Tensor, Role]:
        return dict.fromkeys(self.trained_weights().values(), Role())

    def merged_weights(self) -> Iterator[tuple[str, Array]]:
        assert self.spec.base is not None
        trained = {name: weight.detach().cpu().numpy() for name, weight in self.trained_weights().items()}
        return merged_weights(self.spec.base, len(self.spec.tokenizer), trained)

    def merged(self) -> Llama:
        """The same function, without an adapter."""
        llama = Llama(self.shape, len(self.spec.tokenizer))
        llama.load(self.merged_weights())
        return llama

    def collate(self, batch: Batch) -> tuple[Tensor, ...]:
        """The batch as a trie, with a node for each distinct prefix."""
        nodes: dict[tuple[int, int], int] = {}
        paths, predictors = [], []
        for source, persona, target in zip(*batch, strict=True):
            node = -1
            fed = (*persona, *source, self.spec.tokenizer.bos, *target[:-1])
            paths.append([node := nodes.setdefault((node, token), len(nodes)) for token in fed])
            predictors += paths[-1][-len(target) :]
        groups = defaultdict(list)  # attention pads each path only to the next multiple of PATH_STEP
        for path in paths:
            groups[-(-len(path) // PATH_STEP)].append(np.pad(path, (0, -len(path) % PATH_STEP)))
        padded = list(map(np.array, groups.values()))
        places = np.unique(np.concatenate(padded, None), return_index=True)[1]
        positions = np.concatenate([np.indices(group.shape)[1] for group in padded], None)[places]
        arrays = (
            [token for target in batch.targets for token in target],
            [len(target) for target in batch.targets],
            predictors,
            [token for _, token in nodes],
            self.shape.rotation(positions),
            places,
            *padded,
        )
        return tuple(map(torch.as_tensor, arrays))

    def predicting_states(
        self, predictors: Tensor, tokens: Tensor, rotation: Tensor, places: Tensor, *paths: Tensor
    ) -> Tensor:
        """A row of paths [pairs, length] lists a pair's nodes. places [nodes] finds each node in them."""
        rotation = rotation.type_as(self.head.weight)
        group = self.shape.heads // self.shape.kv_heads
        masks = [
            rotation.new_full((own.shape[1],) * 2, -torch.inf).triu(1).repeat(1, 1, group, 1) for own in paths
        ]
        nodes, sizes = torch.cat([own.flatten() for own in paths]), [own.numel() for own in paths]

        def attend(_: int, *parts: Tensor) -> Tensor:
            mixed = []
            for own, mask, *laid in zip(
                paths, masks, *(p.index_select(0, nodes).split(sizes) for p in parts), strict=True
            ):
                queries, keys, values = (part.unflatten(0, own.shape).transpose(1, 2) for part in laid)
                mixed.append(attention(queries, keys, values, mask).transpose(1, 2).flatten(0, 1))
            return torch.cat(mixed).index_select(0, places)

        return self.states(tokens, rotation, attend).index_select(0, predictors)

    def forward(self, targets: Tensor, lengths: Tensor, *trie: Tensor) -> Losses:
        states = self.predicting_states(*trie)
        parts = zip(states.split(SCORED_ROWS), targets.split(SCORED_ROWS), strict=True)
        nll = torch.cat([F.nll_loss(self.log_probs(part), own, reduction="none") for part, own in parts])
        return Losses.without_latent(pair_sums(nll, lengths), nll)
