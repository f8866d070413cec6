import torch
from emotion_timnet import Block

from emotion import testing


def test_it_conforms():
    testing.check_model("timnet", ["model.blocks=3"])


def test_a_block_looks_only_backward_and_within_a_clip():
    block, x, mask = Block(16, 2, 0).eval(), torch.randn(24, 16), torch.ones(2, 12, dtype=torch.bool)
    changed = x.index_fill(0, torch.tensor(9), 9.0)
    assert (block(x, mask) != block(changed, mask)).any(dim=1).nonzero().flatten().tolist() == [9, 11]
