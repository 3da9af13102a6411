import pytest
import torch

from export.int8 import round_weights


@pytest.mark.parametrize("size", [1, 33, 70])
def test_no_pair_of_weights_can_saturate_a_cpu_without_vnni(size):
    torch.manual_seed(size)
    inputs = torch.randn(200, 4) @ torch.randn(4, size)
    integers, _ = round_weights(torch.randn(50, size).sign() + torch.randn(50, 1), inputs.T @ inputs)
    pairs = torch.nn.functional.pad(integers.T.long(), (0, size % 2)).reshape(50, -1, 2)
    assert 255 * pairs.clamp(min=0).sum(-1).max() <= 2**15 - 1
    assert 255 * pairs.clamp(max=0).sum(-1).min() >= -(2**15)


def test_rounding_errs_less_than_to_the_nearest_on_correlated_inputs():
    torch.manual_seed(0)
    weight, inputs = (
        torch.randn(50, 70),
        torch.randn(500, 10) @ torch.randn(10, 70) + 0.1 * torch.randn(500, 70),
    )
    integers, scales = round_weights(weight, inputs.T @ inputs)
    exact, nearest = inputs @ weight.T, (weight.T / scales).round()
    assert (inputs @ integers.float() * scales - exact).norm() < 0.6 * (
        inputs @ nearest * scales - exact
    ).norm()
