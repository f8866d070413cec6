"""The order of training batches."""

from collections.abc import Iterator

import torch
from torch import Tensor

from emotion.options import TrainOptions


class ShuffledBatches:
    """Batches of nearly equal size, so that none has a single row.

    Rows are sorted by length within buckets of a few batches, so that little is padding. Larger buckets pad
    less, but length goes with emotion, and batch norm suffers when a batch holds mostly one label.
    """

    def __init__(self, rows: list[int], lengths: Tensor, options: TrainOptions) -> None:
        self.rows, self.lengths, self.bucket = torch.tensor(rows), lengths, options.bucket
        self.count = max(1, min(-(-len(rows) // options.batch_size), len(rows) // 2))

    def __len__(self) -> int:
        return self.count

    def __iter__(self) -> Iterator[list[int]]:
        drawn, batches = torch.randperm(len(self.rows)).tensor_split(self.count), list[Tensor]()
        for first in range(0, self.count, self.bucket):
            bucket = torch.cat(parts := drawn[first : first + self.bucket])
            batches += bucket[self.lengths[bucket].argsort(stable=True)].tensor_split(len(parts))
        for index in torch.randperm(self.count).tolist():
            yield self.rows[batches[index]].tolist()
