"""Batches of random crops, with bursts of other pictures pasted in."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from pulsesift.bursts.maskrcnn.detect import padded_shape
from pulsesift.bursts.maskrcnn.mask import Mask
from pulsesift.bursts.maskrcnn.picture import standardise
from pulsesift.progress import Progress
from pulsesift.threads import Mapper
from pulsesift.training.maskrcnn.coco import Annotated
from pulsesift.training.maskrcnn.network import Batch

_PASTE_CHANCE, _MOST_PASTED = 0.4, 3
_FEWEST_ROWS = 8
"""What a crop leaves of a sweep counts as a burst if it has this many rows, or all that it had."""


class Crops:
    """Holds the whole set on the device, at two bytes a pixel."""

    def __init__(
        self, pictures: Sequence[Annotated], columns: int, device: str, mapper: Mapper, progress: Progress
    ) -> None:
        def load(annotated: Annotated) -> Tensor:
            return torch.from_numpy(standardise(annotated.picture())).clamp(-1e3, 1e3).half()

        self._masks = [picture.masks for picture in pictures]
        self._donors = [(number, mask) for number, masks in enumerate(self._masks) for mask in masks]
        self._shape = padded_shape(max(picture.height for picture in pictures), columns)
        self._device = device
        self._pictures: list[Tensor] = []
        for picture in mapper(load, pictures):
            self._pictures.append(picture.to(device))
            progress("Loading", len(self._pictures), len(pictures))

    def epoch(self, size: int, rng: np.random.Generator) -> Iterator[Batch]:
        """One crop of each picture."""
        order = rng.permutation(len(self._pictures)).tolist()
        for first in range(0, len(order), size):
            numbers = order[first : first + size]
            crops = torch.zeros((len(numbers), *self._shape), device=self._device)
            masks = [self._fill(crop, number, rng) for crop, number in zip(crops, numbers, strict=True)]
            every = [mask for own in masks for mask in own]
            boxes = torch.tensor([mask.box for mask in every], dtype=torch.float32).reshape(-1, 4)
            yield Batch(crops, list(boxes.to(self._device).split(list(map(len, masks)))), self._dense(every))

    def _fill(self, crop: Tensor, number: int, rng: np.random.Generator) -> list[Mask]:
        """Returns the crop's masks. It holds a burst if the picture does, since most of one may be empty."""
        picture, masks, columns = self._pictures[number], self._masks[number], self._shape[1]
        spare = max(picture.shape[1] - columns, 0)
        low, high = 0, spare
        if masks:
            left, _, right, _ = masks[rng.integers(len(masks))].box
            low, high = np.clip([(left + right) // 2 - columns, (left + right) // 2], 0, spare).tolist()
        start = int(rng.integers(low, high + 1))
        part = picture[:, start : start + columns]
        crop[: part.shape[0], : part.shape[1]] = part
        near = (mask for mask in masks if mask.box[2] > start and mask.box[0] < start + columns)
        cut = [(mask.moved(-start).within(columns), mask) for mask in near]
        kept = [inside for inside, mask in cut if len(inside.runs) >= min(_FEWEST_ROWS, len(mask.runs))]
        for _ in range((rng.random() < _PASTE_CHANCE) * rng.integers(1, _MOST_PASTED + 1)):
            donor, mask = self._donors[rng.integers(len(self._donors))]
            room = part.shape[1] - (mask.box[2] - mask.box[0])
            if room >= 0 and len(self._pictures[donor]) == len(picture):
                shift = int(rng.integers(room + 1)) - mask.box[0]
                self._paste(crop, self._pictures[donor], mask, shift)
                kept.append(mask.moved(shift))
        return kept

    def _paste(self, crop: Tensor, donor: Tensor, mask: Mask, shift: int) -> None:
        """Only along time: any other move would break the dispersion law. What is masked stays so."""
        rows, columns = self._tensor(np.stack(mask.pixels()))
        light, under = donor[rows, columns].float(), crop[rows, columns + shift]
        crop[rows, columns + shift] = torch.where(light * under != 0, light, under)

    def _dense(self, masks: Sequence[Mask]) -> Tensor:
        dense = torch.zeros((len(masks), *self._shape), device=self._device)
        if masks:
            rows, columns = self._shape
            runs = [mask.runs + np.array([number * rows, 0, 0]) for number, mask in enumerate(masks)]
            row, column = Mask(np.concatenate(runs)).pixels()
            dense.view(-1).index_fill_(0, self._tensor(row * columns + column), 1)
        return dense

    def _tensor(self, values: NDArray) -> Tensor:
        return torch.from_numpy(values).to(self._device)
