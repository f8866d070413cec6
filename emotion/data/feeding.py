"""Training batches, from values that are held on the training device, or else are read ahead from the table."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import torch
from torch import Tensor

from emotion.data.batches import ShuffledBatches
from emotion.features.padding import Batch, length_mask
from emotion.features.preprocessor import Preprocessor, first_frame
from emotion.features.table import Rows
from emotion.runtime.threads import in_background

HELD_BYTES = 2**29  # of a table; a larger one's batches are made one by one


class Held:
    """It has each slot's scaled values as one tensor, so that a batch costs one look-up."""

    def __init__(self, rows: Rows, preprocessor: Preprocessor, device: torch.device, max_frames: int) -> None:
        self.device, self.max_frames = device, max_frames
        self.places = {number: place for place, number in enumerate(rows.numbers)}
        self.values, self.lengths = Batch(), Batch()
        for slot, scaler in preprocessor.scaler.items():
            values = rows.values(slot)
            if preprocessor.is_sequence(slot):
                self.lengths[slot] = torch.tensor([len(frames) for frames in values])
            self.values[slot] = scaler(torch.cat(values) if slot in self.lengths else torch.stack(values)).to(device)
        self.starts = {slot: lengths.cumsum(0) - lengths for slot, lengths in self.lengths.items()}

    def __call__(self, batches: list[list[int]]) -> Iterator[Batch]:
        for numbers in batches:
            places, batch = torch.tensor([self.places[number] for number in numbers]), Batch()
            for slot, values in self.values.items():
                batch |= self._sequences(slot, places) if slot in self.lengths else {slot: values[places]}
            yield batch

    def _sequences(self, slot: str, places: Tensor) -> Batch:
        """Pad the rows' frames with zeros. Their lengths stay on the CPU, so that reading them waits for no GPU."""
        whole = self.lengths[slot][places]
        starts = self.starts[slot][places] + torch.tensor([first_frame(n, self.max_frames) for n in whole.tolist()])
        lengths = whole.clamp(max=self.max_frames)
        is_padding = ~length_mask(lengths, int(lengths.max()))
        index = (starts[:, None] + torch.arange(is_padding.shape[1])).masked_fill(is_padding, 0).to(self.device)
        frames = self.values[slot].index_select(0, index.flatten()).unflatten(0, index.shape)
        is_padding = is_padding.to(self.device).view(*index.shape, *[1] * (frames.ndim - 2))
        return {slot: frames.masked_fill_(is_padding, 0), f"{slot}_length": lengths}


@dataclass
class ReadAhead:
    """It reads the next batch's values in another thread. What is random stays in this one, so that a seed repeats."""

    rows: Rows
    preprocessor: Preprocessor
    max_frames: int

    def __call__(self, batches: list[list[int]]) -> Iterator[Batch]:
        read = ({slot: part.values(slot) for slot in part.slots} for part in map(self.rows.only, batches))
        return (self.preprocessor.limited(values, self.max_frames) for values in in_background(read))


class TrainingBatches:
    """An epoch's batches, with their targets and their augmentation."""

    def __init__(
        self,
        order: ShuffledBatches,
        inputs: Callable[[list[list[int]]], Iterable[Batch]],
        finish: Callable[[Batch, list[int]], Batch],
    ) -> None:
        self.order, self.inputs, self.finish = order, inputs, finish

    def __len__(self) -> int:
        return len(self.order)

    def __iter__(self) -> Iterator[Batch]:
        batches = list(self.order)
        yield from map(self.finish, self.inputs(batches), batches)
