import pytest
import torch

from model_core.network.encoder import RnnLayer


@pytest.mark.parametrize("cell", ["gru", "lstm"])
def test_autocast_never_reaches_the_rnn_which_cudnn_would_run_in_fp16(cell):
    layer, inputs = RnnLayer(cell, 4, 3), torch.randn(2, 5, 4).bfloat16()
    with torch.autocast("cpu", torch.bfloat16):
        outputs = layer(inputs)
    assert torch.equal(outputs, layer(inputs.float()))
