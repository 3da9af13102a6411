"""Tiny Llama-family models with random weights, saved as transformers saves them."""

import tokenizers
import torch

from model_core.network.backbone import Backbone
from tests.toy import CLOSINGS, OPENINGS, TOPICS
from training.settings.starting_point import pretrained

MARKERS = ["<|endoftext|>", "<|im_start|>", "<|im_end|>"]
TEXTS = [*TOPICS, *OPENINGS, *CLOSINGS, "system user assistant name: job: talking to: Ada Bo Cy"]
SIZES = {
    "hidden_size": 96,
    "intermediate_size": 128,
    "num_hidden_layers": 2,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "max_position_embeddings": 2048,
    "initializer_range": 0.1,
    "tie_word_embeddings": True,
}


def byte_level_tokenizer(markers=MARKERS):
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(TEXTS, 400, 1, False, markers)
    return tokenizer


def write_base(folder, family="llama", shard="1GB", dtype=torch.bfloat16, **config):
    import transformers

    tokenizer = byte_level_tokenizer()
    torch.manual_seed(0)
    sizes = {"vocab_size": tokenizer.get_vocab_size()} | SIZES | config
    model = transformers.AutoModelForCausalLM.from_config(transformers.AutoConfig.for_model(family, **sizes))
    for weight in model.parameters():
        if weight.dim() == 1:
            weight.data.uniform_(0.5, 1.5)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    tokenizer.save(str(folder / "tokenizer.json"))
    return folder


def adapted(folder):
    """A network whose adapter is far from zero."""
    torch.manual_seed(0)
    network = Backbone(pretrained(str(folder)))
    for name, weight in network.trained_weights().items():
        if name.endswith("lora_b"):
            weight.data.normal_(std=0.1)
    return network.eval()
