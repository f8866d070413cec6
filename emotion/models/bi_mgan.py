"""Bi-MGAN: a bi-directional mapping GAN between an utterance's articulatory and acoustic vectors.

Li, Zhang, Duan, Jia and Liang, Journal of Zhejiang University (Engineering Science) 57(9), 2023,
doi:10.3785/j.issn.1008-973X.2023.09.018.

Departures from the text:
- The generator loss (equations 6 and 7) is read as BCE(D(G(x)), real) and the adversarial loss as
  equation 1's minimax form. Otherwise the two would be one.
- The generators have a second hidden layer, dropout and noised inputs, which validate better.
  `configs/papers/bi_mgan.yaml` has the paper's.
"""

from typing import Any, ClassVar, Literal

import torch
from torch import Tensor, nn
from torch.nn.functional import l1_loss, softplus

from emotion.corpora.base import Corpus
from emotion.errors import require
from emotion.features.padding import Batch
from emotion.models.base import Model
from emotion.models.spec import Spec
from emotion.tasks import Conversion, Task

OTHER = {"acoustic": "articulatory", "articulatory": "acoustic"}
VARIANTS = {
    "gan": {"adversarial"},
    "cyclegan": {"adversarial", "cycle"},
    "g": {"adversarial", "cycle", "generator"},
    "m": {"adversarial", "cycle", "mapping"},
    "gm": {"adversarial", "cycle", "generator", "mapping"},
}


def generator(inputs: int, hidden: tuple[int, ...], outputs: int, dropout: float) -> nn.Module:
    layers = nn.Sequential()
    for size in hidden:
        layers.extend([nn.Linear(inputs, size), nn.ReLU(), nn.Dropout(dropout)])
        inputs = size
    return layers.append(nn.Linear(inputs, outputs))


def discriminator(inputs: int, hidden: int) -> nn.Module:
    """Make a network that gives logits: a sigmoid followed by BCE is unsafe in mixed precision."""
    return nn.Sequential(nn.Linear(inputs, hidden), nn.LeakyReLU(0.2), nn.Linear(hidden, 1))


class BiMGAN(Model):
    """Generators are named by the side that they make, discriminators by the side that they judge."""

    inputs: ClassVar = {"acoustic": ["mfcc_stats"], "articulatory": ["ema_stats"]}
    defaults: ClassVar = {
        "train": {"epochs": 100, "batch_size": 32, "lr": 3e-3, "weight_decay": 2.0, "choose_after": 0}
    }
    light = True

    @classmethod
    def idle_options(cls, options: dict[str, Any]) -> dict[str, str]:
        lacking = {"cycle", "mapping"} - VARIANTS[options["variant"]]
        return {f"model.{loss}_weight": f"the variant {options['variant']} has no {loss} loss" for loss in lacking}

    def __init__(
        self,
        spec: Spec,
        variant: Literal["gan", "cyclegan", "g", "m", "gm"] = "gm",
        hidden: tuple[int, ...] = (256, 512),
        discriminator_hidden: int = 64,
        cycle_weight: float = 10.0,
        mapping_weight: float = 100.0,
        noise: float = 0.3,
        dropout: float = 0.2,
        clip: float | None = None,
    ) -> None:
        super().__init__(spec)
        require(min([*hidden, discriminator_hidden]) >= 1, "model.hidden and discriminator_hidden must be positive.")
        require(min(cycle_weight, mapping_weight, noise, clip or 0) >= 0, "No model. option can be negative.")
        require(0 <= dropout < 1, "model.dropout goes from 0 to below 1.")
        self.automatic_optimization = False
        self.noise, self.clip = noise, clip
        weights = {"adversarial": 1.0, "cycle": cycle_weight, "generator": 1.0, "mapping": mapping_weight}
        self.weights = {name: weight for name, weight in weights.items() if name in VARIANTS[variant]}
        self.sizes = {side: spec.shapes[side][0] or 0 for side in OTHER}
        self.generators = nn.ModuleDict(
            {side: generator(self.sizes[other], hidden, self.sizes[side], dropout) for side, other in OTHER.items()}
        )
        self.discriminators = nn.ModuleDict({s: discriminator(self.sizes[s], discriminator_hidden) for s in OTHER})

    @classmethod
    def task_type(cls, corpus: Corpus) -> type[Task]:
        return Conversion

    def forward(self, batch: Batch) -> Tensor:
        given = next(batch[side] for side in OTHER if side in batch)
        mapped = self.map(batch)
        for side in self.sizes.keys() - mapped.keys():
            mapped[side] = given.new_full((given.shape[0], self.sizes[side]), torch.nan)
        return torch.cat([mapped[side] for side in OTHER], dim=1)

    def map(self, batch: Batch) -> Batch:
        """Make each side whose other side the batch has."""
        sources = {side: batch[other] for side, other in OTHER.items() if other in batch}
        if self.training and self.noise:
            sources = {side: x + self.noise * torch.randn_like(x) for side, x in sources.items()}
        return {side: self.generators[side](x) for side, x in sources.items()}

    def generator_losses(self, real: Batch, mapped: Batch) -> dict[str, Tensor]:
        """Compute the four losses, each summed over both directions."""
        terms = []
        for side, other in OTHER.items():
            logits = self.discriminators[side](mapped[side])
            terms.append(
                {
                    "adversarial": -softplus(logits).mean(),  # ln(1 - D(G(x))), equation 1
                    "cycle": l1_loss(self.generators[other](mapped[side]), real[other]),  # equation 2
                    "generator": softplus(-logits).mean(),  # -ln D(G(x)), equations 6 and 7
                    "mapping": l1_loss(mapped[side], real[side]),  # equations 8 and 9
                }
            )
        return {name: terms[0][name] + terms[1][name] for name in terms[0]}

    def discriminator_loss(self, real: Batch, mapped: Batch) -> Tensor:
        """Compute equation 1, negated: the discriminators maximise it."""
        losses = [
            softplus(-judge(real[side])).mean() + softplus(judge(mapped[side].detach())).mean()
            for side, judge in self.discriminators.items()
        ]
        return losses[0] + losses[1]

    def training_step(self, batch: Batch, index: int) -> None:
        # One optimizer finishes before the other's backward pass, because they share a loss scaler.
        self.step_discriminators(batch, self.step_generators(batch))

    def step_generators(self, batch: Batch) -> Batch:
        with self.toggled_optimizer(self.trainer.optimizers[0]):
            mapped = self.map(batch)
            losses = self.generator_losses(batch, mapped)
            loss = torch.stack([weight * losses[name].float() for name, weight in self.weights.items()]).sum()
            self._descend(0, loss)
        self.record(loss)
        return mapped

    def step_discriminators(self, batch: Batch, mapped: Batch) -> None:
        with self.toggled_optimizer(self.trainer.optimizers[1]):
            self._descend(1, self.discriminator_loss(batch, mapped))

    def _descend(self, player: int, loss: Tensor) -> None:
        optimizers: Any = self.optimizers()
        optimizers[player].zero_grad()
        self.manual_backward(loss)
        optimizers[player].step()
        self.trainer.lr_scheduler_configs[player].scheduler.step()  # type: ignore[call-arg]

    def on_before_optimizer_step(self, optimizer: torch.optim.Optimizer) -> None:
        if self.clip:  # here, and not earlier, the gradients are unscaled
            nn.utils.clip_grad_norm_(optimizer.param_groups[0]["params"], self.clip)

    def configure_optimizers(self) -> Any:
        return [self.optimizer_for(self.generators), self.optimizer_for(self.discriminators, betas=(0.5, 0.999))]
