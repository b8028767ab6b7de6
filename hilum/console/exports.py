"""The readers' verdicts as a label file, and the audit trail."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from itertools import chain, groupby

from flask import Blueprint, Response, render_template, request, stream_with_context
from sqlalchemy import select
from sqlalchemy.orm import Session
from zipstream import ZipStream

from dicom_node.ledger.oversight import Deed, Review
from dicom_node.ledger.schema import Case, Holding, Image
from hilum.console.desk import audited, desk

pages = Blueprint("exports", __name__)
_PAGE = 200
_FORMULA_STARTS = tuple("=+-@\t\r\n")


@pages.get("/labels.csv")
def labels() -> Response:
    audited("exported labels")
    with desk().ledger.read() as session:
        return _download("labels.csv", "text/csv", _label_table(_reviewed(session)))


@pages.get("/labels.zip")
def labels_and_images() -> Response:
    """What `hilum validate` and `hilum train` take, so it has only the cases whose images are still kept."""
    audited("exported labels and images")
    archive = ZipStream()
    with desk().ledger.read() as session:
        kept = [(case, verdicts) for case, verdicts in _reviewed(session) if case.holding is Holding.ALL]
        archive.add("".join(_label_table(kept)), "labels.csv")
        for case, _ in kept:
            for file in session.scalars(select(Image.file).filter_by(case_id=case.id, set_aside=False)):
                archive.add_path(desk().spool.images / file, _place(case) + ("" if case.sop_uid else f"/{file}"))
    return _download("labels.zip", "application/zip", archive)


@pages.get("/audit")
def audit_trail() -> str:
    before = min(request.args.get("before", 2**31 - 1, int), 2**31 - 1)
    with desk().ledger.read() as session:
        deeds = list(
            session.scalars(select(Deed).where(Deed.id < max(before, 0)).order_by(Deed.id.desc()).limit(_PAGE))
        )
        audited("viewed the audit trail")
        return render_template("audit.html", deeds=deeds, more=len(deeds) == _PAGE)


@pages.get("/audit.csv")
def audit_table() -> Response:
    def rows() -> Iterator[Sequence[object]]:
        yield "time", "user", "action", "case", "detail"
        with desk().ledger.read() as session:
            for deed in session.scalars(select(Deed).order_by(Deed.id).execution_options(yield_per=_PAGE)):
                at = datetime.fromtimestamp(deed.made_at).astimezone().isoformat(timespec="seconds")
                yield at, deed.user, deed.action, deed.case_id, deed.detail

    audited("exported the audit trail")
    return _download("audit.csv", "text/csv", stream_with_context(_csv(rows())))


def _reviewed(session: Session) -> list[tuple[Case, dict[str, bool]]]:
    rows = session.execute(select(Case, Review.finding, Review.present).join(Review).order_by(Case.id))
    return [(case, {row[1]: row[2] for row in group}) for case, group in groupby(rows, lambda row: row[0])]


def _label_table(reviewed: list[tuple[Case, dict[str, bool]]]) -> list[str]:
    findings = sorted({name for _, verdicts in reviewed for name in verdicts})
    rows = (
        [
            _place(case),
            case.header.patient.id or case.study_uid,
            case.header.patient.accession,
            case.study_uid,
            *(int(verdicts[name]) if name in verdicts else "" for name in findings),
        ]
        for case, verdicts in reviewed
    )
    return list(_csv(chain([["file", "patient", "accession", "study_uid", *findings]], rows)))


def _place(case: Case) -> str:
    return f"cases/{case.id}" + (".dcm" if case.sop_uid else "")


def _csv(rows: Iterable[Sequence[object]]) -> Iterator[str]:
    """Every cell is quoted, since some spreadsheets split at semicolons, and none can start a formula."""
    yield "\ufeff"
    for row in rows:
        cells = [
            f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
            for cell in row
        ]
        csv.writer(line := io.StringIO(), quoting=csv.QUOTE_ALL).writerow(cells)
        yield line.getvalue()


def _download(name: str, kind: str, content: Iterable[str] | Iterable[bytes]) -> Response:
    return Response(content, mimetype=kind, headers={"Content-Disposition": f"attachment; filename={name}"})
