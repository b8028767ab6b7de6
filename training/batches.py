"""Draw the training batches. Augmenting on one core would starve a GPU, so there the other cores draw ahead."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

import cv2
import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from training.run import device, rank
from worker.arrays import Array

Batch = Sequence[Array | Tensor]
Draw = Callable[[np.random.Generator], Batch]
_MOST_PROCESSES = 15


def batches(draw: Draw, seed: int, steps: range) -> Iterator[list[Tensor]]:
    """On the device. A step's batch is the same whichever process draws it, and whenever."""
    processes = _spare_cores()
    loader: DataLoader[int] = DataLoader(
        steps,  # type: ignore[arg-type]
        batch_size=None,
        collate_fn=partial(_drawn, draw, seed, rank()),
        num_workers=processes,
        pin_memory=device().type == "cuda",
        worker_init_fn=lambda _: cv2.setNumThreads(0),
        multiprocessing_context="fork" if processes else None,  # the data are inherited, not copied
    )
    for batch in loader:
        yield [part.to(device(), non_blocking=True) for part in batch]


def stacked(rows: Iterable[Sequence[Array]]) -> Batch:
    """A batch, from each row's parts."""
    return list(map(np.stack, zip(*rows, strict=True)))


def _drawn(draw: Draw, seed: int, process: int, step: int) -> list[Tensor]:
    rng = np.random.default_rng([seed, step, process])
    torch.default_generator.manual_seed(int(rng.integers(1 << 32)))  # torchvision's transforms use it
    return list(map(torch.as_tensor, draw(rng)))


def _spare_cores() -> int:
    if device().type == "cpu":
        return 0
    return min(
        _MOST_PROCESSES, max(len(os.sched_getaffinity(0)) // int(os.environ.get("LOCAL_WORLD_SIZE", "1")) - 1, 0)
    )
