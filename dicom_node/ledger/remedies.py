"""Recovery by hand: owe a case's analysis or its deliveries again."""

from collections.abc import Sequence
from pathlib import Path

from sqlalchemy import exists, select, tuple_, update
from sqlalchemy.orm import Session, aliased

from dicom_node.findings import Status
from dicom_node.ledger import filing, outbox, states
from dicom_node.ledger.schema import Case, Delivery, DeliveryState, Holding, Issued, Slice
from dicom_node.presence import present
from dicom_node.routing.rules import Rules
from dicom_node.settings import Destination


def named(session: Session, name: str) -> list[int]:
    """By its number, or by its study's UID."""
    wanted = Case.id == int(name) if name.isdecimal() and len(name) < 10 else Case.study_uid == name
    return list(session.scalars(select(Case.id).where(wanted).order_by(Case.id)))


def not_analysed(session: Session) -> list[int]:
    return list(session.scalars(select(Case.id).filter_by(holding=Holding.ALL, status=Status.NOT_ANALYSED)))


def refused(session: Session, destinations: Sequence[Destination]) -> list[int]:
    """Those whose current report one of these destinations should have, and has refused."""
    later = aliased(Issued)
    superseded = exists().where(later.case_id == Issued.case_id, later.test == Issued.test, later.id > Issued.id)
    meant = tuple_(Delivery.destination, Issued.test).in_([(to.name, to.test) for to in destinations])
    cases = select(Case.id).join(Issued).join(Delivery).where(Delivery.state == DeliveryState.REFUSED, meant)
    return list(session.scalars(cases.where(Case.pipeline.is_not(None), ~superseded).distinct().order_by(Case.id)))


def reanalyse(session: Session, key: int, rules: Rules) -> str:
    """Route and analyse it afresh. Returns what came of asking."""
    study = filing.lock_study(session, session.scalars(select(Case.study_uid).filter_by(id=key)).one())
    case = session.get_one(Case, key)
    if case.holding is not Holding.ALL:
        return "its images have been deleted; send the study to hilum again"
    session.execute(update(Slice).filter_by(case_id=key).values(work=None))
    states.reopened(case)
    filing.reroute(study, rules)
    return f"queued for {case.pipeline}" if case.pipeline else f"ignored: {case.reason}"


def resend(
    session: Session, key: int, destinations: Sequence[Destination], results: Path, live: frozenset[str], *, whole: bool
) -> str:
    """Its latest report, `whole` or only the objects that were refused. Returns what came of asking."""
    case, told = session.get_one(Case, key, with_for_update=True), []
    for to in destinations:
        # Another series' report may have superseded this one's.
        report = next(iter(outbox.history(session, case, to.test)), None)
        if (
            report
            and report.case_id == key
            and (files := outbox.files_for(report, to) if whole else _refused(report, to))
        ):
            if outbox.withdrawn(report, live):
                told.append(f"nothing for {to.name}: {outbox.WITHDRAWN}")
            elif to.kind == "hl7" and "" < report.priority < max(outbox.priorities(session, case, to.test)):
                told.append(f"nothing for {to.name}: its study has since been given a higher priority")
            elif all(present(results / file) for file in files):
                outbox.owe(report, to, files)
                states.touched(case)
                told.append(f"{len(files)} queued for {to.name}")
            else:
                told.append(f"its results for {to.name} have been deleted; send the study to hilum again, then resend")
    return "; ".join(told) or "it has no current result to send there"


def _refused(report: Issued, to: Destination) -> list[str]:
    return [one.file for one in report.deliveries if (one.destination, one.state) == (to.name, DeliveryState.REFUSED)]
