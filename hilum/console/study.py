"""One case's page, and what a reader can do there."""

import time
from collections.abc import Iterator
from typing import Any

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_node.findings import Outcome, Status
from dicom_node.ledger import audit, outbox, remedies
from dicom_node.ledger.oversight import Deed, Heat, Review
from dicom_node.ledger.schema import Case, Delivery, DeliveryState, Image, Slice
from hilum.console.desk import audited, desk
from worker.standing import live

pages = Blueprint("study", __name__, url_prefix="/cases/<int(max=2147483647):key>")
_STATES = {DeliveryState.OWED: "owed to", DeliveryState.STORED: "accepted by", DeliveryState.REFUSED: "refused by"}


@pages.get("")
def study(key: int) -> str:
    with desk().ledger.read() as session:
        case = session.get(Case, key) or abort(404)
        audited("viewed a case", key)
        outcome = case.outcome if case.outcome and case.pipeline else Outcome(case.status)
        return render_template(
            "study.html",
            case=case,
            outcome=outcome,
            frames=list(_frames(session, case, outcome)),
            reviews={review.finding: review for review in session.scalars(select(Review).filter_by(case_id=key))},
            timeline=sorted(_events(session, case), key=lambda event: event[0] or float("inf")),
        )


@pages.post("/review")
def review(key: int) -> ResponseReturnValue:
    """The form says "present" or "absent", so it means the same if the result has changed since it was drawn."""
    finding, present = request.form["finding"], {"present": True, "absent": False}.get(request.form["verdict"])
    with desk().ledger.write() as session:
        case = session.get(Case, key) or abort(404)
        flagged = {one.name: one.flagged for one in case.outcome.findings} if case.outcome else {}
        if finding not in flagged or present is None:
            abort(400)
        current = select(Review.finding).where(Review.case_id == key, Review.made_at >= case.concluded_at)
        judged = {finding, *session.scalars(current)}
        said = {"present": present, "completes": all(name in judged for name in flagged if flagged[name])}
        session.merge(Review(case_id=key, finding=finding, user=g.user, made_at=time.time(), **said))
        action = "agreed" if present == flagged[finding] else "disagreed"
        audit.record(session, g.user, action, key, f"{finding} {request.form['verdict']}")
    return redirect(url_for("study.study", key=key, _anchor=finding), 303)


@pages.post("/resend")
def resend(key: int) -> ResponseReturnValue:
    with desk().ledger.write() as session:
        if not session.get(Case, key):
            abort(404)
        results, shown = desk().spool.results, live(desk().standings(session))
        told = remedies.resend(session, key, desk().config.destinations, results, shown, whole=True)
        audit.record(session, g.user, audit.RESENT, key, told)
    return redirect(url_for("study.study", key=key), 303)


def _frames(session: Session, case: Case, outcome: Outcome) -> Iterator[dict[str, Any]]:
    """From the head to the feet. Of an analysed CT, only the slices that were scored."""
    heat: dict[tuple[str, int | None], dict[str, str]] = {}
    for key, finding, file, frame in session.execute(
        select(Heat.id, Heat.finding, Heat.file, Heat.frame).filter_by(case_id=case.id)
    ):
        heat.setdefault((file, frame), {})[finding] = url_for("pictures.heat", key=case.id, heat_id=key)
    scored = {(one.sop_uid, one.frame): one for one in outcome.slices}
    rows = select(Image.file, Image.sop_uid, Slice.frame, Slice.position).outerjoin(Slice)
    in_use = rows.where(Image.case_id == case.id, ~Image.set_aside).order_by(Slice.position.desc(), Image.file)
    for file, sop_uid, frame, position in session.execute(in_use):
        if (found := scored.get((sop_uid, frame))) or not scored:
            url = url_for("pictures.image", key=case.id, file=file, frame=frame)
            marks = {"score": found.score, "peak": found.peak} if found else {}
            yield {"url": url, "position": position, "heat": heat.get((file, frame), {}), **marks}


def _events(session: Session, case: Case) -> Iterator[tuple[float | None, str]]:
    """What is still owed has no time."""
    yield case.received_at, "First image received"
    if case.extent.frames > 1:
        yield case.last_image_at, f"Last of {case.extent.frames} slices received"
    if case.concluded_at and case.outcome:
        yield case.concluded_at, case.outcome.status.replace("_", " ").capitalize()
    if case.status is Status.PENDING:
        yield None, "Waiting for analysis"
    for report in case.reports:
        audience = "test" if report.test else "clinical"
        priority = f", priority {report.priority}" if report.priority else ""
        yield report.issued_at, f"Result issued for {audience} destinations{priority}"
        for delivery in report.deliveries:
            fate = f"{_kind(delivery)} {_STATES[delivery.state]} {delivery.destination}"
            yield delivery.closed_at, f"{fate}: {delivery.error}" if delivery.error else fate
    for deed in session.scalars(select(Deed).filter_by(case_id=case.id, action=audit.RESENT)):
        yield deed.made_at, f"{deed.user} {audit.RESENT}: {deed.detail}"


def _kind(delivery: Delivery) -> str:
    if delivery.file.endswith(outbox.HL7):
        return "HL7 message"
    return "Report" if delivery.file == delivery.report.files[0] else "Heatmap"
