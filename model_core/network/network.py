"""Every model of both papers, as settings of one network."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from model_core.checkpoint import ModelSpec
from model_core.network.decoder import Context, Decoder
from model_core.network.encoder import Encoder
from model_core.network.latent import Gaussian, Latent
from model_core.network.output import Readout, SampledSoftmax, log_softmax
from model_core.network.persona import PersonaEncoder
from model_core.network.trainable import Losses, Role, Trainable
from model_core.pairs import Batch
from model_core.runtime.runtime import pad
from model_core.runtime.signatures import IGNORED
from model_core.subwords import Subwords

SCORED_ROWS = 128  # tokens evaluated at a time, so that a large vocabulary's logits stay in the cache


class Network(Trainable):
    """Token tensors are [batch, length], padded at the end. A persona is [batch, places]."""

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__()
        self.spec = spec
        settings, personas, vocabulary = spec.architecture, spec.personas, len(spec.tokenizer)
        self.embedding = nn.Embedding(vocabulary, settings.embedding_size)
        nn.init.normal_(self.embedding.weight, std=0.2)
        self.encoder = Encoder(settings)
        self.persona = PersonaEncoder(settings, personas) if personas.sizes else None
        persona_size = 0 if self.persona is None else self.persona.size
        fuses, biased = spec.explains
        self.decoder = Decoder(settings, self.encoder.size, persona_size, spec.entry, fuses)
        self.latent, seed_size = None, self.encoder.size
        if settings.cvae:
            self.latent = Latent(settings, self.encoder.size + persona_size, self.encoder.size, vocabulary)
            seed_size += settings.latent_size + persona_size
        self.bridge = nn.Linear(seed_size, settings.layers * settings.decoder_size)
        self.readout = Readout(settings, persona_size * biased)
        self.vocabulary = nn.Linear(self.readout.size, vocabulary)
        if settings.tie_embeddings:
            self.vocabulary.weight = self.embedding.weight
        self.dropout = nn.Dropout(settings.dropout)

    def collate(self, batch: Batch) -> tuple[Tensor, ...]:
        return tuple(torch.from_numpy(pad(part)) for part in batch)

    def roles(self) -> dict[Tensor, Role]:
        """States are wider and larger than embeddings: at the same rate, noise would saturate their gates."""
        roles: dict[Tensor, Role] = dict.fromkeys(self.parameters(), Role("state"))
        for module, role in (
            (self.bridge, Role("start")),
            (self.latent, Role("start")),
            (self.latent and self.latent.bow_network[-1], Role("start", "tokens")),
            (self.vocabulary, Role("state", "tokens")),
            (self.embedding, Role("full", "tokens")),
            (self.persona and self.persona.tables, Role("full", "personas")),
            (self.decoder.word_input, Role()),
        ):
            roles |= dict.fromkeys(module.parameters() if module else (), role)
        roles |= dict.fromkeys(self.encoder.input_weights(), Role())
        return {
            weight: role._replace(rate="full") if weight.dim() == 1 else role
            for weight, role in roles.items()
        }

    def encode(self, source: Tensor, persona: Tensor) -> tuple[Context, Tensor]:
        """The decoder's context, and the condition c: the encoded post, with the persona in a CVAE."""
        real = source != Subwords.pad
        memory, condition = self.encoder(self.embedding(source), real)
        padding = (~real).type_as(memory) * IGNORED
        vectors = padding[:, :1, None] if self.persona is None else self.persona(persona)
        if self.latent is not None and self.persona is not None:
            condition = torch.cat([condition, vectors.mean(1)], -1)
        keys = self.decoder.attention.key(memory)
        return Context(*(part.unsqueeze(1) for part in (memory, keys, padding, vectors))), condition

    def start(self, condition: Tensor, z: Tensor | None) -> Tensor:
        """The decoder's first state, from s_0 = W [z, c] + b."""
        return self.decoder.start(self.bridge(condition if z is None else torch.cat([z, condition], -1)))

    def posterior(self, target: Tensor, condition: Tensor) -> Gaussian:
        """q(z | x, c). The reply x goes through the same encoder as the post."""
        assert self.latent is not None
        return self.latent.recognition(
            self.encoder(self.embedding(target), target != Subwords.pad)[1], condition
        )

    def features(self, context: Context, state: Tensor, target: Tensor) -> Tensor:
        """What the vocabulary matrix multiplies to predict each real token of target: [tokens, size]."""
        previous = F.pad(target[:, :-1], (1, 0), value=Subwords.bos)
        words = self.decoder.word_input(self.dropout(self.embedding(previous.T)))
        outputs, personas = [], []
        for word in words.unsqueeze(2).unbind():
            state, output, persona, _ = self.decoder(word, state, context)
            outputs.append(output)
            personas.append(persona)
        real = target != Subwords.pad
        bias = None if self.readout.gate is None else torch.cat(personas, 1)[real]
        features: Tensor = self.readout(torch.cat(outputs, 1)[real], bias)[0]
        return features

    def nll(self, context: Context, state: Tensor, target: Tensor) -> Tensor:
        """-log p of each row of target, fed its own tokens: [batch]."""
        return self._decoding_losses(context, state, target, None).nll

    def _decoding_losses(
        self, context: Context, state: Tensor, target: Tensor, scored: SampledSoftmax | None
    ) -> Losses:
        real = target != Subwords.pad
        features = self.features(context, state, target)
        rows = len(features) if self.training else SCORED_ROWS
        parts = zip(features.split(rows), target[real].split(rows), strict=True)
        tokens = torch.cat(
            [F.nll_loss(*log_softmax(self.vocabulary, *part, scored), reduction="none") for part in parts]
        )
        return Losses.without_latent(
            tokens.new_zeros(target.shape).masked_scatter(real, tokens).sum(1), tokens
        )

    def forward(
        self, source: Tensor, persona: Tensor, target: Tensor, scored: SampledSoftmax | None = None
    ) -> Losses:
        """The training losses. A row of target ends with EOS unless the reply was cut short."""
        context, condition = self.encode(source, persona)
        if self.latent is None:
            return self._decoding_losses(context, self.start(condition, None), target, scored)
        posterior = self.posterior(target, condition)
        z = posterior.draw(torch.randn_like(posterior.mean))
        return self._decoding_losses(context, self.start(condition, z), target, scored)._replace(
            kl=posterior.divergence(self.latent.prior(condition)),
            bow=self.latent.bow_loss(
                z, condition, target, (target != Subwords.pad) & (target != Subwords.eos), scored
            ),
        )
