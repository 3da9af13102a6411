import pytest
import torch

from model_core.network.trainable import Role
from tests.toy import make_network
from training.learning.distributed import Distributed
from training.learning.optimiser import Optimiser
from training.settings.training import TrainingSettings


def regress(inputs, outputs, optimiser, steps, decay=0.0):
    """The weights after fitting outputs = inputs W', from zero."""
    weight = torch.zeros(outputs.shape[1], inputs.shape[1], requires_grad=True)
    settings = TrainingSettings(optimiser=optimiser, weight_decay=decay, state_rate=1)
    stepper = Optimiser(
        {"weight": weight}, {weight: Role()}, settings, len(inputs), Distributed(torch.device("cpu"))
    )
    for step in range(steps):
        (inputs @ weight.T - outputs).square().mean().backward()
        stepper.step(step, 0.1 * (1 - step / steps))
    return weight.detach()


@pytest.fixture
def problem():
    """Inputs whose spread falls a hundredfold from one direction to the last, and a rotation."""
    torch.manual_seed(0)
    inputs = torch.randn(200, 5) * torch.logspace(0, -2, 5)
    return inputs, inputs @ torch.randn(5, 12), torch.linalg.qr(torch.randn(5, 5))[0]


def test_soap_learns_the_same_however_the_inputs_are_rotated(problem):
    inputs, outputs, rotation = problem

    def gap(optimiser):
        plain, turned = (regress(x, outputs, optimiser, 25) for x in (inputs, inputs @ rotation))
        return (plain @ rotation - turned).abs().max()

    assert gap("soap") < gap("adamw") / 5


def test_soap_fits_correlated_inputs_that_adamw_crawls_on(problem):
    inputs, outputs, rotation = problem
    inputs = inputs @ rotation
    soap, adamw = (inputs @ regress(inputs, outputs, name, 150).T - outputs for name in ("soap", "adamw"))
    assert soap.square().mean() < adamw.square().mean() / 10


def test_with_one_input_soap_is_adamw_and_decays_alike(problem):
    inputs, outputs, _ = problem
    soap, adamw = (regress(inputs[:, :1], outputs, name, 30, decay=0.5) for name in ("soap", "adamw"))
    torch.testing.assert_close(soap, adamw)
    assert adamw.norm() < 0.95 * regress(inputs[:, :1], outputs, "adamw", 30).norm()


@pytest.mark.parametrize(
    ("name", "damping", "falls"),
    [("vocabulary.bias", 0.1, False), ("vocabulary.bias", 0.0, True), ("bridge.bias", 0.1, True)],
)
def test_damping_keeps_a_rare_token_from_sinking_while_it_is_absent(name, damping, falls):
    bias = torch.tensor([0.5, 0.5, 1e-6]).log().requires_grad_()
    network = make_network()
    targets = (torch.arange(1000) < 200).long()
    stepper = Optimiser(
        {name: bias},
        {bias: network.roles()[network.get_parameter(name)]},
        TrainingSettings(rare_damping=damping),
        1000,
        Distributed(torch.device("cpu")),
    )
    for step in range(100):
        torch.nn.functional.cross_entropy(bias.expand(1000, 3), targets).backward()
        stepper.step(step, 0.03)
    shares = bias.softmax(0).tolist()
    assert shares[:2] == pytest.approx([0.8, 0.2], abs=0.01)
    assert (shares[2] < 0.5e-6) == falls
