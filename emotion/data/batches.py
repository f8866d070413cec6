"""The order and shape of training batches."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotion.config.options import TrainOptions
from emotion.devices import ranks
from emotion.errors import require
from emotion.features.padding import Batch, sequence_slots


class ShuffledBatches:
    """It draws batches of nearly equal size, so that none has a single row. Ranks share each batch.

    Rows are sorted by length within buckets of a few batches, so that little is padding. Larger buckets pad
    less, but length goes with emotion, and batch norm suffers when a batch holds mostly one label.
    """

    def __init__(self, rows: Sequence[int], lengths: Tensor, options: TrainOptions) -> None:
        fewest = 2 * ranks.count()
        require(len(rows) >= fewest, f"{len(rows)} training rows are too few: each device needs two.")
        self.rows, self.lengths, self.bucket = torch.tensor(rows), lengths, options.bucket
        self.count = min(math.ceil(len(rows) / options.batch_size), len(rows) // fewest)

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[int]]:
        drawn = torch.randperm(len(self.rows)).tensor_split(self.count)
        batches: list[Tensor] = []
        for first in range(0, self.count, self.bucket):
            parts = drawn[first : first + self.bucket]
            bucket = torch.cat(parts)
            by_length = bucket[self.lengths[bucket].argsort(stable=True)]
            batches += by_length.tensor_split(len(parts))
        order = torch.randperm(self.count).tolist()
        if ranks.count() > 1:  # the ranks drew the same batches, and must not draw the same dropout
            torch.manual_seed(int(torch.randint(2**62, ())) + ranks.rank())
        for index in order:
            share = batches[index][ranks.rank() :: ranks.count()]
            yield self.rows[share].tolist()


def rounded_up(batch: Batch) -> Batch:
    """Pad to one of eight lengths an octave. The CPU keeps a kernel for each shape, and they add up to gigabytes."""
    for slot in sequence_slots(batch):
        frames = batch[slot].shape[1]
        step = 2 ** max(0, frames.bit_length() - 4)
        other_axes = (0, 0) * (batch[slot].ndim - 2)
        batch[slot] = pad(batch[slot], (*other_axes, 0, -frames % step))
    return batch
