import torch

from training.attributes.rcnn import Rcnn


def test_a_group_is_judged_by_the_maximum_over_its_turns_in_training_and_after():
    torch.manual_seed(0)
    network, turns = Rcnn(50, [2, 3]), [[5, 6, 7, 8], [9], [10, 11], [12, 13, 14]]
    groups = torch.tensor([[0, 1, 3], [2, 2, 1]])
    alone = torch.cat([network.read([turn]) for turn in turns])
    expected = network.heads[1](alone[groups].amax(1))
    for features in (network.read(turns), network.read(turns).detach()):
        torch.testing.assert_close(network(features, groups, 1), expected)
