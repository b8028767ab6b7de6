"""Enter a conclusion in the ledger, with the reports that it calls for."""

import io
import logging
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from pydicom import Dataset
from sqlalchemy.orm import Session

from dicom_node.findings import Status
from dicom_node.hl7.oru import Envelope, oru
from dicom_node.ledger import filing, outbox, states
from dicom_node.ledger.schema import Case, Issued
from dicom_node.reports.report import Predecessor
from dicom_node.settings import Site
from dicom_node.spool import Spool
from dicom_node.urgency import is_prior, priority
from worker.bundle import Bundle
from worker.editions import Edition, objects
from worker.jobs import Analysis
from worker.keepsakes import keep
from worker.standing import Standing, live, standings

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Publisher:
    spool: Spool
    bundles: Sequence[Bundle]
    named: frozenset[str]  # as live, in the config
    site: Site

    def standings(self, session: Session) -> dict[str, Standing]:
        """Asked each time, so that a validation counts from the next study."""
        return standings(session, self.bundles, self.named)

    def conclude(self, session: Session, study: list[Case], case: Case, path: Path | None, analysis: Analysis) -> None:
        """`path` is of one of its images."""
        # An outage does not make a study old, but a second look days later finds it so.
        prior = is_prior(case.header, time.time() if case.outcome else case.last_image_at)
        shown = live(self.standings(session))
        states.concluded(case, analysis.outcome, shown, analysis.faulted)
        keep(session, case, analysis, () if prior else self.bundles)
        log.info("case %d: %s", case.id, ": ".join(filter(None, (case.status, case.failure))))
        filing.reroute(study, self.site.rules)  # a series that gave no answer yields to the next best
        if case.status is not Status.IGNORED:
            for test in (True, False):
                self._issue(session, case, Edition(case.header, path, analysis, self.bundles, shown, test), prior)

    def _issue(self, session: Session, case: Case, edition: Edition, prior: bool) -> None:
        if not edition.algorithms:
            return
        earlier = outbox.history(session, case, edition.test)
        if earlier and earlier[0].fingerprint == edition.fingerprint:
            # Nothing new goes out. If its files have been deleted, they are made again for `hilum resend`.
            if not all((self.spool.results / file).exists() for file in earlier[0].files):
                self._write(session, case, edition, earlier[1:], prior)
            return
        issued = self._write(session, case, edition, earlier, prior)
        if issued.priority:
            outbox.overtake(session, earlier)
        outbox.post(session, issued, self.site.destinations)

    def _write(self, session: Session, case: Case, edition: Edition, earlier: list[Issued], prior: bool) -> Issued:
        report = edition.report(Predecessor(earlier[0].series_uid, earlier[0].sop_uid) if earlier else None)
        results = objects(report)
        files = {f"{dataset.SOPInstanceUID}.dcm": _encoded(dataset) for dataset in results}
        given = outbox.priorities(session, case, edition.test)
        corrects = any(file.endswith(outbox.HL7) for issued in earlier for file in issued.files)
        rank = None if prior else priority(edition.outcome.findings, self.site.priorities, given)
        if corrects or not prior:  # a prior's order has long been closed
            message = oru(report, case.header, Envelope(case.id, rank, edition.test, corrects, prior))
            files[f"{results[0].SOPInstanceUID}-{'test' if edition.test else 'clinical'}{outbox.HL7}"] = message.encode(
                errors="replace"
            )
        for name, content in files.items():
            self.spool.write_result(name, content)
        return Issued(
            case_id=case.id,
            test=edition.test,
            fingerprint=edition.fingerprint,
            series_uid=results[0].SeriesInstanceUID,
            sop_uid=results[0].SOPInstanceUID,
            files=list(files),
            issued_at=time.time(),
            findings=list(edition.algorithms),
            priority=rank or "",
        )


def _encoded(result: Dataset) -> bytes:
    result.save_as(encoded := io.BytesIO(), enforce_file_format=True)
    return encoded.getvalue()
