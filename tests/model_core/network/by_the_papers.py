"""The papers' equations for one pair at a time, in NumPy. Only the weights come from the network."""

import numpy as np

from model_core.subwords import Subwords


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def softmax(x):
    return np.exp(x) / np.exp(x).sum()


class ByThePapers:
    def __init__(self, network):
        self.w = {name: value.double().numpy() for name, value in network.state_dict().items()}
        self.settings, self.kind = network.spec.architecture, network.spec.personas.kind
        default = {"seq2seq": None, "profile": "pab"}.get(self.kind, "input")
        self.entry = default if self.settings.entry == "auto" else self.settings.entry

    def affine(self, name, x):
        return self.w[f"{name}.weight"] @ x + self.w.get(f"{name}.bias", 0)

    def cell(self, from_input, from_state, h, c):
        if self.settings.cell == "gru":
            (rx, zx, nx), (rh, zh, nh) = np.split(from_input, 3), np.split(from_state, 3)
            z = sigmoid(zx + zh)
            return (1 - z) * np.tanh(nx + sigmoid(rx + rh) * nh) + z * h, None
        i, f, candidate, o = np.split(from_input + from_state, 4)  # Liang 1 to 3
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(candidate)
        return sigmoid(o) * np.tanh(c), c

    def sweep(self, name, inputs):
        w, u, b, d = (
            self.w[f"encoder.{name}.rnn.{k}_l0"] for k in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        h = c = np.zeros(self.settings.encoder_size)
        outputs = []
        for x in inputs:
            h, c = self.cell(w @ x + b, u @ h + d, h, c)
            outputs.append(h)
        return np.array(outputs)

    def encode(self, tokens):
        states = self.w["embedding.weight"][tokens]
        for layer in range(self.settings.layers):
            inputs, states = states, self.sweep(f"forwards.{layer}", states)
            summary = states[-1]
            if self.settings.bidirectional or self.settings.cvae:
                backward = self.sweep(f"backwards.{layer}", inputs[::-1])
                states, summary = np.hstack([states, backward[::-1]]), np.hstack([summary, backward[-1]])
        return states, summary

    def attend(self, name, s, values, extra=0):
        """Zheng 1, 3 and 4; Liang 4 to 6."""
        inner = [self.affine(f"{name}.query", s) + self.affine(f"{name}.key", h) + extra for h in values]
        alpha = softmax(np.array([self.w[f"{name}.energy.weight"][0] @ np.tanh(x) for x in inner]))
        return alpha @ values

    def persona(self, ids, s=None):
        if self.kind == "seq2seq":
            return np.zeros(0)
        if self.kind == "speaker":
            return self.w["persona.tables.0.weight"][ids[0]]
        if self.kind == "speaker-addressee":  # Liang 10
            v, (w_i, w_j) = (
                self.w["persona.tables.0.weight"],
                np.hsplit(self.w["persona.interaction.weight"], 2),
            )
            return np.tanh(w_i @ v[ids[0]] + w_j @ v[ids[1]])
        vectors = np.array([self.w[f"persona.tables.{place}.weight"][id_] for place, id_ in enumerate(ids)])
        if self.settings.fusion == "concatenation":
            return np.hstack(vectors)
        if self.settings.fusion == "average" or s is None:
            return vectors.sum(0) / len(vectors)
        return self.attend("decoder.fusion", s, vectors)

    def distribution(self, s, v):
        """Zheng 2 and 5."""
        matrix = self.w["vocabulary.weight"]
        if self.settings.tie_embeddings:
            matrix = self.w["embedding.weight"] @ self.w["readout.projection.weight"]
        if self.entry != "pab":
            return softmax(matrix @ s + self.w["vocabulary.bias"])
        g = sigmoid(self.w["readout.gate.weight"][0] @ s)
        w1, w2 = np.hsplit(matrix, [len(s)])
        return softmax(g * (w1 @ s) + (1 - g) * (w2 @ v) + self.w["vocabulary.bias"])

    def nll(self, memory, seed, ids, reply):
        c = np.split(self.affine("bridge", seed), self.settings.layers)
        h, total = [np.tanh(part) for part in c], 0
        for previous, token in zip([Subwords.bos, *reply], reply, strict=False):
            v = self.persona(ids, h[-1])
            aware = self.affine("decoder.attention.persona", v) if self.entry == "paa" else 0
            context = self.attend("decoder.attention", h[-1], memory, aware)
            x = self.affine("decoder.word_input", self.w["embedding.weight"][previous])
            x += self.affine(
                "decoder.context_input", np.hstack([context, v]) if self.entry == "input" else context
            )
            for layer in range(self.settings.layers):  # Liang 7 to 13
                if layer:
                    x = self.affine(f"decoder.upper_inputs.{layer - 1}", h[layer - 1])
                from_state = self.affine(f"decoder.cells.{layer}.recurrent", h[layer])
                h[layer], c[layer] = self.cell(x, from_state, h[layer], c[layer])
            total -= np.log(self.distribution(h[-1], v)[token])
        return total

    def losses(self, post, ids, reply, noise):
        """Negative log-likelihood, KL and bag-of-words loss."""
        memory, summary = self.encode(post)
        if not self.settings.cvae:
            return self.nll(memory, summary, ids, reply), 0, 0
        c = np.hstack([summary, self.persona(ids)])
        recognised = self.affine(
            "latent.recognition_network", np.hstack([self.encode(reply)[1], c])
        )  # Liang 18
        expected = self.affine(
            "latent.prior_network.2", np.tanh(self.affine("latent.prior_network.0", c))
        )  # 19
        (mu, log_q), (nu, log_p) = np.split(recognised, 2), np.split(expected, 2)
        q, p = np.exp(log_q / 2), np.exp(log_p / 2)
        seed = np.hstack([mu + q * noise, c])
        kl = np.sum(np.log(p / q) + (q**2 + (mu - nu) ** 2) / (2 * p**2) - 0.5)
        bag = softmax(
            self.affine("latent.bow_network.2", np.tanh(self.affine("latent.bow_network.0", seed)))
        )  # 16
        return (
            self.nll(memory, seed, ids, reply),
            kl,
            -sum(np.log(bag[t]) for t in reply if t != Subwords.eos),
        )
