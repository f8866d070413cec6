"""The order and shape of training batches."""

from collections.abc import Iterator

import torch
from torch import Tensor
from torch.nn.functional import pad

from emotion import ranks
from emotion.errors import require
from emotion.features.inputs import Batch
from emotion.options import TrainOptions


class ShuffledBatches:
    """Batches of nearly equal size, so that none has a single row. Ranks share each batch.

    Rows are sorted by length within buckets of a few batches, so that little is padding. Larger buckets pad
    less, but length goes with emotion, and batch norm suffers when a batch holds mostly one label.
    """

    def __init__(self, rows: list[int], lengths: Tensor, options: TrainOptions) -> None:
        self.rows, self.lengths, self.bucket = torch.tensor(rows), lengths, options.bucket
        self.count = max(1, min(-(-len(rows) // options.batch_size), len(rows) // (2 * ranks.count())))
        require(len(rows) >= 2 * ranks.count(), f"{len(rows)} training rows are too few: each device needs two.")

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[int]]:
        drawn, batches = torch.randperm(len(self.rows)).tensor_split(self.count), list[Tensor]()
        for first in range(0, self.count, self.bucket):
            bucket = torch.cat(parts := drawn[first : first + self.bucket])
            batches += bucket[self.lengths[bucket].argsort(stable=True)].tensor_split(len(parts))
        order = torch.randperm(self.count).tolist()
        if ranks.count() > 1:  # the ranks drew the same batches, and must not draw the same dropout
            torch.manual_seed(int(torch.randint(2**62, ())) + ranks.rank())
        for index in order:
            yield self.rows[batches[index][ranks.rank() :: ranks.count()]].tolist()


def rounded_up(batch: Batch) -> Batch:
    """Padded to one of eight lengths an octave. The CPU keeps a kernel for each shape, and they add up to gigabytes."""
    for slot in [slot for slot in batch if f"{slot}_length" in batch]:
        frames = batch[slot].shape[1]
        extra = -frames % 2 ** max(0, frames.bit_length() - 4)
        batch[slot] = pad(batch[slot], (0, 0) * (batch[slot].ndim - 2) + (0, extra))
    return batch
