"""`hilum serve`, on a folder of its own."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from dicom_node.findings import Status
from hilum import data_dir
from hilum.config import Config, read_config
from hilum.rig.peers import PACS_TITLE
from hilum.rig.programs import LOOPBACK, Running, free_port, running
from hilum.studies import studies

HILUM = (sys.executable, "-m", "hilum")
_CONFIG = """\
data_dir = "data"
dicom = {{ port = {port}, quiet_seconds = {quiet_seconds} }}
console = {{ port = {console_port} }}
destinations = [
    {{ name = "pacs", host = "{host}", port = {pacs_port}, ae_title = "{title}", test = true }},{worklist}
]
"""
_WORKLIST = """
    {{ name = "worklist", kind = "hl7", host = "{host}", port = {port}, test = true }},"""


@dataclass(frozen=True)
class Server(Running):
    config: Config

    def filed(self) -> bool:
        return filed(self.config)

    def settled(self) -> bool:
        return settled(self.config)


def filed(config: Config) -> bool:
    """Every acknowledged image is in the ledger."""
    return not data_dir.folders(config).unfiled()


def settled(config: Config, study_uid: str | None = None) -> bool:
    """Nothing more is owed, for one study or for any."""
    return filed(config) and not any(
        entry["status"] is Status.PENDING or any(tally["owed"] for tally in entry["deliveries"].values())
        for entry in studies(config)
        if study_uid in (None, entry["study_uid"])
    )


@contextmanager
def serving(
    folder: Path, pacs_port: int, *arguments: str, quiet_seconds: float = 15, hl7_port: int = 0
) -> Iterator[Server]:
    path, port = folder / "hilum.toml", free_port()
    peers = {
        "pacs_port": pacs_port,
        "title": PACS_TITLE,
        "worklist": _WORKLIST.format(host=LOOPBACK, port=hl7_port) * bool(hl7_port),
    }
    path.write_text(
        _CONFIG.format(port=port, console_port=free_port(), quiet_seconds=quiet_seconds, host=LOOPBACK, **peers)
    )
    with running([*HILUM, "serve", "--config", path, *arguments], port) as started:
        yield Server(started.process, started.log, read_config(path))
