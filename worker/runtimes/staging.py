"""Feed a GPU in chunks through pinned memory: one is computed while the next is copied in and the last out."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor

from worker.arrays import Array
from worker.runtimes.contract import Unfit

MOST_ROWS = 8  # in a chunk


def first_gpu() -> torch.device:
    """`CUDA_VISIBLE_DEVICES` says which that is."""
    if not torch.cuda.is_available():
        raise Unfit("torch finds no CUDA device")
    return torch.device("cuda", 0)


class Staged:
    def __init__(self, device: torch.device, compute: Callable[[Tensor], dict[str, Tensor]], rows: int) -> None:
        """`compute` takes up to so many rows, queues its work on the current stream, and need not wait for it."""
        self._rows = rows
        self._device, self._compute, self._api = device, compute, torch.get_device_module(device)
        self._inward, self._work, self._outward = (self._api.Stream() for _ in range(3))

    @torch.inference_mode()
    def __call__(self, batch: Array) -> dict[str, Array]:
        answers, in_flight = [], []
        for chunk in torch.from_numpy(batch).split(self._rows):
            with self._api.stream(self._inward):
                rows = self._pinned(chunk).to(self._device, non_blocking=True)
            self._work.wait_stream(self._inward)
            with self._api.stream(self._work):
                outputs = self._compute(rows)
            self._outward.wait_stream(self._work)
            with self._api.stream(self._outward):
                answers.append({name: self._pinned(values) for name, values in outputs.items()})
            in_flight.append((rows, outputs))  # or torch would reuse their memory while another stream reads it
        self._api.synchronize()
        return {name: np.concatenate([answer[name].numpy() for answer in answers]) for name in answers[0]}

    def _pinned(self, source: Tensor) -> Tensor:
        """torch keeps a pool of pinned buffers, so only the first calls allocate."""
        buffer = torch.empty(source.shape, dtype=source.dtype, pin_memory=self._device.type == "cuda")
        return buffer.copy_(source, non_blocking=True)
