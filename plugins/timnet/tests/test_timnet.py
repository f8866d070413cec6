import torch
from emotion_timnet import Block

from emotion import testing


def test_it_conforms():
    testing.check_model("timnet", ["model.blocks=3"])


def test_a_block_looks_only_backward():
    block, x, mask = Block(4, 2, 0).eval(), torch.randn(1, 12, 4), torch.ones(1, 12, dtype=torch.bool)
    changed = x.index_fill(1, torch.tensor(6), 9.0)
    assert (block(x, mask) != block(changed, mask)).any(dim=2)[0].nonzero().min() == 6
