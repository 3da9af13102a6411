"""The loss on held-out pairs, which picks the best checkpoint."""

import torch

from model_core.network.trainable import Trainable
from training.corpus.corpus import Pairs
from training.learning.batches import bucket, sample
from training.learning.distributed import Distributed
from training.learning.schedule import Record

BATCH_TOKENS = 1000
ACTIVE_KL = 0.01  # nats that a latent dimension must carry, on average, to count as active


class Validation:
    def __init__(self, network: Trainable, pairs: Pairs, most: int, dist: Distributed) -> None:
        self.network, self.pairs, self.dist = network, pairs, dist
        self.architecture = network.spec.architecture
        indices = sample(len(pairs), most)
        self.count = len(indices)
        self.tokens = int(pairs.target_lengths(indices, self.architecture).sum())
        self._batches = bucket(pairs, indices, self.architecture, BATCH_TOKENS)

    @torch.no_grad()
    def measure(self) -> Record:
        """`valid_loss` is in nats a token; for a CVAE it is the negative ELBO, with the KL at full weight."""
        dist, cvae = self.dist, self.architecture.cvae
        self.network.eval()
        sums = torch.zeros(2 + (self.architecture.latent_size if cvae else 1), device=dist.device)
        for number in range(dist.rank, len(self._batches), dist.size):
            torch.manual_seed(number)  # the same latent noise each time, so that validations compare
            inputs = self.network.collate(self.pairs.batch(self._batches[number], self.network.spec))
            with dist.autocast():
                nll, kl, bow, _ = self.network(*(tensor.to(dist.device) for tensor in inputs))
            sums += torch.cat([nll[:, None], bow[:, None], kl], 1).sum(0)
        self.network.train()
        nll_sum, bow_sum, *kl_sums = dist.sum(sums).tolist()
        record = {"valid_loss": (nll_sum + sum(kl_sums)) / self.tokens}
        if cvae:
            record["valid_reconstruction"] = nll_sum / self.tokens
            record["valid_bow"] = bow_sum / self.tokens
            record["valid_kl"] = sum(kl_sums) / self.count
            record["active_units"] = sum(kl_sum / self.count > ACTIVE_KL for kl_sum in kl_sums)
        return record
