"""Durable ingest of 512×512 CT from DCMTK's storescu. Each turn has a new server on an empty folder."""

import json
import os
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from pathlib import Path
from tempfile import mkdtemp

from dicom_node.errors import CannotStart
from hilum.bench import inputs
from hilum.bench.trial import Comparison, Trial, Unavailable
from hilum.rig.programs import LOOPBACK, NO_DELAY, free_port, running, system_program
from hilum.rig.samples import save
from hilum.rig.server import serving

_SLICES = 250  # in each of four series
_WARM_UP = 10
_LARGEST_PDU = "131072"  # of DCMTK
_Receiver = Callable[[Path], AbstractContextManager[tuple[int, Callable[[], None]]]]  # its port, and a wait


def measure(trial: Trial) -> Iterator[Comparison]:
    receivers: dict[str, _Receiver] = {
        "hilum node": _hilum,
        "Orthanc": partial(_orthanc, _program("Orthanc")),
        "storescp (no sync)": partial(_storescp, _program("storescp")),
    }
    images = list(inputs.phantom(trial.count(_SLICES)))
    warm_up = save(inputs.as_new_study(images[:_WARM_UP]), trial.scratch / "warm-up")
    series = [save(inputs.as_new_study(images), trial.scratch / f"series-{number}") for number in range(4)]
    for senders, shares in (("1 sender", [series]), ("4 senders", [[one] for one in series])):
        turns = {name: partial(_rate, trial, start, warm_up, shares) for name, start in receivers.items()}
        yield Comparison(f"Durable ingest, {senders}", "images/s", trial.interleave(senders, turns), "Orthanc")


def _rate(trial: Trial, receiver: _Receiver, warm_up: Path, shares: list[list[Path]]) -> float:
    with _emptied(Path(mkdtemp(dir=trial.scratch))) as folder, receiver(folder) as (port, caught_up):
        _send(port, [[warm_up]])
        caught_up()
        os.sync()  # or this turn would pay for what the last one left unwritten
        started = time.perf_counter()
        _send(port, shares)
        caught_up()
        return trial.count(_SLICES) * sum(map(len, shares)) / (time.perf_counter() - started)


@contextmanager
def _emptied(folder: Path) -> Iterator[Path]:
    """Its files are deleted only after the last turn: ext4 without a journal is slow to make files after deletions."""
    yield folder
    for path in filter(Path.is_file, folder.rglob("*")):
        os.truncate(path, 0)


def _send(port: int, shares: Sequence[Sequence[Path]]) -> None:
    command = [_program("storescu"), "--scan-directories", LOOPBACK, str(port)]
    senders = [subprocess.Popen([*command, *folders], env=NO_DELAY) for folders in shares]
    if any([sender.wait() for sender in senders]):  # noqa: C419 - each must be waited for
        raise CannotStart("storescu could not send every image")


@contextmanager
def _hilum(folder: Path) -> Iterator[tuple[int, Callable[[], None]]]:
    """The clock runs until the ledger has every image, since Orthanc indexes each before it answers."""
    with serving(folder, free_port(), "--role", "node") as server:
        yield server.config.dicom.port, partial(server.wait_until, server.filed)


@contextmanager
def _orthanc(program: str, folder: Path) -> Iterator[tuple[int, Callable[[], None]]]:
    port, settings = free_port(), folder / "orthanc.json"
    chosen = {"DicomPort": port, "StorageDirectory": str(folder), "MaximumPduLength": int(_LARGEST_PDU)}
    settings.write_text(json.dumps(chosen | {"HttpServerEnabled": False}))
    with running([program, settings], port, env=NO_DELAY):
        yield port, lambda: None


@contextmanager
def _storescp(program: str, folder: Path) -> Iterator[tuple[int, Callable[[], None]]]:
    port = free_port()
    with running([program, "--fork", "+B", "--max-pdu", _LARGEST_PDU, "-od", folder, str(port)], port, env=NO_DELAY):
        yield port, lambda: None


def _program(name: str) -> str:
    if not (path := system_program(name)):
        raise Unavailable(f"{name} is not installed; Debian's packages are dcmtk and orthanc")
    return path
