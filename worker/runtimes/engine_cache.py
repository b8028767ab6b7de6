"""Built engines on disk. One fits only the graph, the TensorRT version and the GPU that it was built for."""

import hashlib
import logging
import os
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import astuple, dataclass
from pathlib import Path

from worker.runtimes.contract import Unfit

log = logging.getLogger(__name__)
_SEAL_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class EngineKey:
    graph_sha256: str
    precision: str
    usual_rows: int
    tensorrt: str
    gpu: str

    @property
    def path(self) -> Path:
        return cache_folder() / f"{hashlib.sha256(repr(astuple(self)).encode()).hexdigest()[:32]}.engine"

    def seal(self, plan: bytes) -> bytes:
        """Covers the key too, so a file copied from another name is seen to be stale."""
        return hashlib.sha256(repr(astuple(self)).encode() + plan).digest()


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "hilum", "engines")


def cached_engine[Engine](
    key: EngineKey, build: Callable[[], bytes], revive: Callable[[bytes], Engine | None]
) -> Engine:
    """`revive` gives None for a plan that TensorRT will not take."""
    with suppress(OSError):
        stored = key.path.read_bytes()
        seal, plan = stored[:_SEAL_BYTES], stored[_SEAL_BYTES:]
        if seal == key.seal(plan) and (engine := revive(plan)) is not None:
            return engine
        log.warning("%s is stale or damaged, and will be rebuilt", key.path)
    log.warning("building a TensorRT engine for %s, which can take minutes", key.gpu)
    if (engine := revive(plan := build())) is None:
        raise Unfit("TensorRT cannot load the engine that it has just built")
    _store(key.path, key.seal(plan) + plan)
    return engine


def _store(path: Path, data: bytes) -> None:
    """Whole or not at all, since workers may build side by side. The seal shows what a power cut has torn."""
    partial = path.with_suffix(f".{uuid.uuid4().hex}")
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
        partial.write_bytes(data)
        partial.replace(path)
    except OSError as error:
        log.warning("cannot keep the engine in %s (%s); set XDG_CACHE_HOME", path.parent, error.strerror)
        with suppress(OSError):
            partial.unlink()
