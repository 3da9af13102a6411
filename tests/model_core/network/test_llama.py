import json
import shutil

import pytest
import torch
import transformers

from model_core.errors import PersonaError
from model_core.network.backbone import Backbone
from model_core.pairs import Batch
from model_core.torch_runtime.backend import eager_runtime
from tests.llama import adapted, write_base
from training.settings.starting_point import pretrained

LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 500.0,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
VARIANTS = {
    "grouped-tied": {},
    "ungrouped-untied-sharded": {"num_key_value_heads": 6, "tie_word_embeddings": False, "shard": "100KB"},
    "llama3-rope": {"rope_parameters": LLAMA3_ROPE, "dtype": torch.float16},
    "mistral": {"family": "mistral", "head_dim": 32, "dtype": torch.float32},
}
BATCH = Batch(
    [[*range(20, 60)], [20, 21, 22], [20, 21, 30], []],
    [[5, 6, 7], [5, 6, 7], [5, 6, 7], [0, 9]],
    [[70, 0, 2], [71, 72, 73, 74], [2], [80, 2]],
)


@pytest.mark.parametrize("variant", VARIANTS)
@torch.no_grad()
def test_training_and_serving_give_the_logits_of_transformers(variant, tmp_path):
    write_base(tmp_path, **VARIANTS[variant])
    theirs = transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32)
    ours = Backbone(pretrained(str(tmp_path)))
    expected = [
        theirs(torch.tensor([[*persona, *source, ours.spec.tokenizer.bos, *target[:-1]]])).logits[
            0, -len(target) :
        ]
        for source, persona, target in zip(*BATCH, strict=True)
    ]
    states = ours.predicting_states(*ours.collate(BATCH)[2:])
    torch.testing.assert_close(ours.head(ours.norm(states)), torch.cat(expected), atol=1e-4, rtol=0)
    nll = [
        torch.nn.functional.cross_entropy(logits, torch.tensor(target), reduction="sum").item()
        for logits, target in zip(expected, BATCH.targets, strict=True)
    ]
    assert ours(*ours.collate(BATCH)).nll.tolist() == pytest.approx(nll, abs=1e-3)
    runtime = eager_runtime(ours)
    assert -runtime.score(runtime.encode(BATCH.sources, BATCH.personas), BATCH.targets) == pytest.approx(
        nll, abs=1e-3
    )


def test_pairs_that_share_a_start_get_the_gradient_of_separate_ones(base_folder):
    network = adapted(base_folder)
    weights = list(network.trained_weights().values())

    def gradient(batch):
        return torch.cat(
            [
                part.flatten()
                for part in torch.autograd.grad(network(*network.collate(batch)).nll.sum(), weights)
            ]
        )

    apart = sum(gradient(Batch(*([part] for part in pair))) for pair in zip(*BATCH, strict=True))
    torch.testing.assert_close(gradient(BATCH), apart, atol=1e-4, rtol=1e-4)
    fed = sum(len(part) for parts in BATCH for part in parts)
    assert len(network.collate(BATCH)[3]) == fed - 6 - 5


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "gpt2", "auto_map": {"AutoModel": "evil.Model"}}, "'gpt2' model.*Llama family"),
        ({"attention_bias": True}, "uses biases"),
        ({"rope_parameters": {"rope_type": "yarn"}}, "yarn rotary scaling"),
        ({"num_hidden_layers": 3}, "incomplete"),
        ({"intermediate_size": 64}, "do not fit"),
        ({"num_attention_heads": None}, "cannot be read"),
    ],
)
def test_a_model_that_cannot_be_run_is_refused_by_cause(base_folder, tmp_path, change, message):
    folder = shutil.copytree(base_folder, tmp_path / "base")
    config = json.loads((folder / "config.json").read_text()) | {"head_dim": None}
    (folder / "config.json").write_text(json.dumps(config | change))
    with pytest.raises(PersonaError, match=message):
        Backbone(pretrained(str(folder)))


def test_pickled_weights_are_never_loaded(base_folder, tmp_path):
    folder = shutil.copytree(base_folder, tmp_path / "base")
    (folder / "model.safetensors").rename(folder / "pytorch_model.bin")
    with pytest.raises(PersonaError, match="Only safetensors"):
        pretrained(str(folder))
