import pytest
import torch

import emotion
from emotion import testing

OFFLINE = ["model.modalities=[audio,face]", "inputs.audio=mfcc_stats", "train.lr=0.005"]


@pytest.mark.parametrize("name", ["tfn", "lmf"])
@pytest.mark.parametrize("target", ["[]", "valence"])
def test_it_conforms(name, target):
    testing.check_model(name, [*OFFLINE, f"data.target={target}"])


def test_lmf_is_a_linear_map_of_the_whole_tensor():
    data = emotion.DataModule(config := emotion.configure("lmf", options=OFFLINE))
    model, batch = config.build_model(data.select()).eval(), data.batch(data.split("test"))
    weight = torch.einsum("rao,rfo->afo", *model.factors)
    whole = torch.einsum("ba,bf,afo->bo", *model.vectors(batch), weight) + model.bias
    torch.testing.assert_close(model(batch), whole, atol=1e-4, rtol=1e-4)
