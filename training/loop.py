"""The one training loop: seeded, in mixed precision, shared under `torchrun`, and resumable from its checkpoint."""

import copy
import math
import time
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any, Concatenate, Literal

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from training.batches import Draw, batches
from training.errors import DataError
from training.progress import progress
from training.run import Run, device, rank, wait_for_all
from worker.arrays import Array

type Loss[Network] = Callable[Concatenate[Network, ...], Tensor]  # of a network, and of each part of a batch
Optimiser = Literal["adamw", "adam", "sgd", "rmsprop"]
_OPTIMISERS: dict[Optimiser, Callable[..., torch.optim.Optimizer]] = {
    "adamw": partial(torch.optim.AdamW, fused=True),
    "adam": partial(torch.optim.Adam, fused=True),
    "sgd": torch.optim.SGD,
    "rmsprop": torch.optim.RMSprop,
}
_CHECKPOINT_SECONDS = 30


@dataclass(frozen=True)
class Schedule:
    steps: int
    rate: float
    optimiser: Optimiser = "adamw"
    weight_decay: float = 0.05
    cosine: bool = True  # after a short warm-up; otherwise the rate is constant
    epoch: int = 1  # steps between validations
    patience: int = 0  # validations without a better loss, before it stops


@dataclass
class _Standing:
    step: int = 0
    lowest: float = math.inf  # validation loss
    waited: int = 0
    best: dict[str, Tensor] = field(default_factory=dict)  # the weights that gave it


def fit[Network: nn.Module](
    run: Run,
    name: str,
    build: Callable[[], Network],
    draw: Draw,
    loss: Loss[Network],
    schedule: Schedule,
    validate: Callable[[Network], float] | None = None,
) -> Network:
    """Carries on from the checkpoint of that name. With `validate`, the weights with the lowest loss are kept."""
    steps, seed = max(2, round(schedule.steps * run.effort)), zlib.crc32(name.encode(), run.seed)
    torch.manual_seed(seed)
    network = build()
    network.to(device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    learning = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = _OPTIMISERS[schedule.optimiser](learning, schedule.rate, weight_decay=schedule.weight_decay)
    scaler = torch.GradScaler(enabled=_half() is torch.float16)
    checkpoint = _Checkpoint(
        run.work_dir / f"{name}.pt", {"network": network, "optimiser": optimiser, "scaler": scaler}
    )
    standing, objective = checkpoint.restore(), _shared(_Objective(network, loss))
    remaining = range(standing.step, steps)
    for step, batch in zip(remaining, progress(batches(draw, seed, remaining), name, len(remaining)), strict=True):
        optimiser.param_groups[0]["lr"] = schedule.rate * (_warm_cosine(step / steps) if schedule.cosine else 1)
        torch.manual_seed(seed + step + rank() * steps)
        network.train()
        optimiser.zero_grad()
        if not (value := objective(*batch)).isfinite():
            raise DataError(f"{name} diverged at step {step}; lower the rate")
        scaler.scale(value).backward()
        scaler.unscale_(optimiser)
        nn.utils.clip_grad_norm_(learning, 2.0)
        scaler.step(optimiser)
        scaler.update()
        standing.step = step + 1
        if validate and (standing.step % schedule.epoch == 0 or standing.step == steps):
            _judge(standing, network, validate(network.eval()))
            standing.step = steps if 0 < schedule.patience <= standing.waited else standing.step
        checkpoint.save(standing, last=standing.step == steps)
        if standing.step == steps:
            break
    wait_for_all()
    network.load_state_dict(checkpoint.restore().best or network.state_dict())
    return network.eval()


def forward(network: nn.Module, batch: Array | Tensor) -> Tensor:
    """On the network's device, where the answer stays, in fp32."""
    where, rows = next(network.parameters()).device, torch.as_tensor(batch)
    rows = rows.to(where, memory_format=torch.channels_last if rows.dim() == 4 else torch.preserve_format)
    with torch.autocast(where.type, _half() or torch.bfloat16, enabled=_half() is not None):
        output: Tensor = network(rows)
    return output.float()


def predict(
    network: nn.Module, take: Callable[[Array], Array | Tensor], indices: Array, batch: int = 8
) -> Iterator[Array]:
    """A row for each index. `take` gives the inputs for some of them."""
    for start in range(0, len(indices), batch):
        with torch.no_grad():
            rows = forward(network, take(indices[start : start + batch])).cpu().numpy()
        yield from rows


class _Objective(nn.Module):
    """DistributedDataParallel must wrap the whole forward pass, loss and all."""

    def __init__[Network: nn.Module](self, network: Network, loss: Loss[Network]) -> None:
        super().__init__()
        self.network, self._loss = network, partial(loss, network)

    def forward(self, *batch: Tensor) -> Tensor:
        return self._loss(*batch)


def _shared(objective: nn.Module) -> nn.Module:
    return (
        DistributedDataParallel(objective, find_unused_parameters=True) if distributed.is_initialized() else objective
    )


def _half() -> torch.dtype | None:
    """Emulated bf16 is slower than fp32."""
    if torch.cuda.is_available():
        return torch.bfloat16 if torch.cuda.is_bf16_supported(including_emulation=False) else torch.float16
    return torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else None


def _warm_cosine(progress: float) -> float:
    return min(1.0, 0.05 + progress / 0.05) * (1 + math.cos(math.pi * progress)) / 2


def _judge(standing: _Standing, network: nn.Module, loss: float) -> None:
    agreed = torch.tensor(loss, device=device())
    if distributed.is_initialized():  # or the processes could stop at different steps
        distributed.broadcast(agreed, 0)
    standing.waited += 1
    if agreed < standing.lowest:
        standing.lowest, standing.waited, standing.best = float(agreed), 0, copy.deepcopy(network.state_dict())


def _shapes(weights: dict[str, Tensor]) -> dict[str, torch.Size]:
    return {name: values.shape for name, values in weights.items()}


class _Checkpoint:
    def __init__(self, path: Path, parts: dict[str, Any]) -> None:
        self._path, self._parts, self._saved_at = path, parts, time.monotonic()

    def restore(self) -> _Standing:
        if not self._path.exists():
            return _Standing()
        state = torch.load(self._path, device(), weights_only=True)
        standing = _Standing(**state.pop("standing"))
        if _shapes(state["network"]) != _shapes(self._parts["network"].state_dict()):
            raise DataError(f"{self._path} is of another network; delete its folder to start afresh")
        for name, saved in state.items():
            self._parts[name].load_state_dict(saved)
        return standing

    def save(self, standing: _Standing, *, last: bool) -> None:
        if rank() == 0 and (last or time.monotonic() - self._saved_at > _CHECKPOINT_SECONDS):
            state = {name: part.state_dict() for name, part in self._parts.items() if name == "network" or not last}
            self._path.parent.mkdir(parents=True, exist_ok=True)
            torch.save(state | {"standing": vars(standing)}, partial := self._path.with_suffix(".partial"))
            partial.replace(self._path)
            self._saved_at = time.monotonic()
