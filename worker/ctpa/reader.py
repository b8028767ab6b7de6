"""Decode CT frames on every core, and keep the latest for their neighbours' sake."""

from collections.abc import Iterable
from concurrent.futures import Executor
from functools import lru_cache
from pathlib import Path

from worker.ctpa.preprocess import CtSlice
from worker.ctpa.slices import read_slice
from worker.jobs import Frame
from worker.pixels import read_image

_KEPT_BYTES = 192 << 20  # a megabyte a slice at 512×512, and sixteen at the largest matrix
_Key = tuple[Path, int | None]


class SliceReader:
    def __init__(self, threads: Executor) -> None:
        self._threads = threads
        self._multi_frame = lru_cache(maxsize=1)(read_image)
        self._kept: dict[_Key, CtSlice] = {}  # the longest unused first

    def read(self, frames: Iterable[Frame]) -> dict[Frame, CtSlice]:
        keys = {frame: (frame.path, frame.plane.frame) for frame in frames}
        wanted = list(dict.fromkeys(keys.values()))
        if wanted and wanted[0][1]:
            self._multi_frame(wanted[0][0])  # before the threads, which would each read it
        slices = dict(zip(wanted, self._threads.map(self._slice, wanted), strict=True))
        self._keep(slices)
        return {frame: slices[key] for frame, key in keys.items()}

    def _slice(self, key: _Key) -> CtSlice:
        path, frame = key
        return self._kept.get(key) or read_slice(self._multi_frame(path) if frame else read_image(path), frame)

    def _keep(self, slices: dict[_Key, CtSlice]) -> None:
        self._kept = {key: kept for key, kept in self._kept.items() if key not in slices} | slices
        size = sum(kept.hu.nbytes for kept in self._kept.values())
        while size > _KEPT_BYTES:
            size -= self._kept.pop(next(iter(self._kept))).hu.nbytes
