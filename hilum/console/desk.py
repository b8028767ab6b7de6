"""What every page works with."""

from collections.abc import Sequence
from dataclasses import dataclass

from flask import current_app, g
from sqlalchemy.orm import Session

from dicom_node.ledger import audit
from dicom_node.ledger.database import Ledger
from dicom_node.spool import Folders
from hilum import data_dir
from hilum.config import Config
from worker.bundle import Bundle
from worker.standing import Standing, standings


@dataclass(frozen=True)
class Desk:
    config: Config
    ledger: Ledger
    bundles: Sequence[Bundle]

    @property
    def spool(self) -> Folders:
        return data_dir.folders(self.config)

    def standings(self, session: Session) -> dict[str, Standing]:
        return standings(session, self.bundles, self.config.live)


def desk() -> Desk:
    found: Desk = current_app.extensions["desk"]
    return found


def audited(action: str, case_id: int | None = None, detail: str = "") -> None:
    with desk().ledger.write() as session:
        audit.record(session, g.user, action, case_id, detail)
