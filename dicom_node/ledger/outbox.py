"""The reports that have been issued, and the deliveries that they still need."""

import time
from collections.abc import Sequence

from sqlalchemy import Select, exists, select, update
from sqlalchemy.orm import Session, aliased

from dicom_node.ledger import states
from dicom_node.ledger.schema import Case, Delivery, DeliveryState, Issued
from dicom_node.settings import Destination

HL7 = ".hl7"
WITHDRAWN = "a finding in it has gone back into shadow; `hilum reanalyze` reports the others"
_AT_ONCE = 64


def history(session: Session, case: Case, test: bool) -> list[Issued]:
    """What a new report would supersede, the latest first. A study has one CTPA result, whatever its series."""
    series = select(Case.id).filter_by(study_uid=case.study_uid, sop_uid="")
    own = Issued.case_id == case.id if case.sop_uid else Issued.case_id.in_(series)
    return list(session.scalars(select(Issued).where(own, Issued.test == test).order_by(Issued.id.desc())))


def post(session: Session, report: Issued, destinations: Sequence[Destination]) -> None:
    for to in destinations:
        if to.test == report.test:
            owe(report, to, files_for(report, to))
    session.add(report)


def files_for(report: Issued, to: Destination) -> list[str]:
    return [file for file in report.files if file.endswith(HL7) == (to.kind == "hl7")]


def priorities(session: Session, case: Case, test: bool) -> list[str]:
    """That its study has been given so far."""
    return list(
        session.scalars(select(Issued.priority).join(Case).where(Case.study_uid == case.study_uid, Issued.test == test))
    )


def owe(report: Issued, to: Destination, files: Sequence[str]) -> None:
    known = {delivery.file: delivery for delivery in report.deliveries if delivery.destination == to.name}
    for file in files:
        if not (delivery := known.get(file)):
            report.deliveries.append(delivery := Delivery(file=file, destination=to.name))
        delivery.state, delivery.attempts, delivery.due_at, delivery.error = DeliveryState.OWED, 0, 0.0, ""
        delivery.closed_at = None


def due(session: Session, destination: Destination) -> list[Delivery]:
    """First attempts go before retries. A report in shadow never goes to a clinical destination."""
    owed = select(Delivery).where(
        Delivery.destination == destination.name,
        Delivery.state == DeliveryState.OWED,
        Delivery.due_at <= time.time(),
    )
    if not destination.test:
        owed = owed.where(Delivery.report.has(~Issued.test))
    if destination.kind == "hl7":
        owed = _in_turn(owed)
    return list(session.scalars(owed.order_by(Delivery.due_at, Delivery.id).limit(_AT_ONCE)))


def _in_turn(owed: Select[Delivery]) -> Select[Delivery]:
    """A study's messages go in the order of their issue, or an old one could undo a correction or lower a priority.

    An alert does not wait for another film's routine message.
    """
    case, report, delivery = aliased(Case), aliased(Issued), aliased(Delivery)
    earlier = exists().where(
        case.study_uid == Case.study_uid,
        report.case_id == case.id,
        report.id < Issued.id,
        (report.priority != "") | (Issued.priority == ""),
        delivery.report_id == report.id,
        # `is_` keeps SQLite from starting at every owed delivery.
        ((delivery.destination == Delivery.destination) & (delivery.state == DeliveryState.OWED)).is_(True),
    )
    return owed.join(Issued).join(Case).where(~earlier).order_by(Issued.priority.desc())


def held_up(session: Session, destination: Destination, cause: str) -> None:
    waiting = update(Delivery).filter_by(destination=destination.name, state=DeliveryState.OWED)
    session.execute(waiting.where(Delivery.error != cause).values(error=cause))


def close(session: Session, delivery: Delivery, state: DeliveryState, error: str = "") -> None:
    delivery.state, delivery.error, delivery.closed_at = state, error, time.time()
    states.touched(session.get_one(Case, delivery.report.case_id))


def overtake(session: Session, earlier: Sequence[Issued]) -> None:
    """Give up the routine messages that an alert corrects, so that it need not wait for them."""
    for delivery in (one for report in earlier if not report.priority for one in report.deliveries):
        if delivery.file.endswith(HL7) and delivery.state is DeliveryState.OWED:
            close(session, delivery, DeliveryState.REFUSED, "an alert superseded it")


def withdrawn(report: Issued, live: frozenset[str]) -> bool:
    """It is for clinical destinations, and a finding in it is no longer live."""
    return not report.test and not live.issuperset(report.findings)


def withhold(session: Session, live: frozenset[str]) -> int:
    owed = select(Delivery).join(Issued).where(Delivery.state == DeliveryState.OWED, ~Issued.test)
    withheld = [delivery for delivery in session.scalars(owed).all() if withdrawn(delivery.report, live)]
    for delivery in withheld:
        close(session, delivery, DeliveryState.REFUSED, WITHDRAWN)
    return len(withheld)


def strand(session: Session, destinations: Sequence[Destination]) -> int:
    """Give up on what no courier will take, so that it shows, and does not hold its images for ever."""
    tests = [to.name for to in destinations if to.test]
    gone = Delivery.destination.not_in([to.name for to in destinations])
    hidden = Delivery.destination.not_in(tests) & Delivery.report.has(Issued.test)
    stranded = list(session.scalars(select(Delivery).where(Delivery.state == DeliveryState.OWED, gone | hidden)))
    for delivery in stranded:
        close(session, delivery, DeliveryState.REFUSED, "the config no longer has this destination, or its `test` mark")
    return len(stranded)
