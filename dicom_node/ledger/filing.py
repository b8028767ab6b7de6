"""Enter received images under their cases, and keep each study's routes up to date."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import delete, func, insert, select
from sqlalchemy.orm import Session

from dicom_node.events import Received
from dicom_node.findings import Status
from dicom_node.incoming import checksum
from dicom_node.ledger import states
from dicom_node.ledger.schema import Case, Holding, Image, Slice
from dicom_node.routing.route import Candidate, Extent
from dicom_node.routing.rules import Rules
from dicom_node.routing.study import case_key, route_study, speaks_better

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Filed:
    case: Case
    added: bool  # the case has gained it
    duplicate: bool  # the ledger has these bytes under another name, so this file can go


@dataclass
class _NewImage:
    file: str
    case_id: int
    sop_uid: str
    set_aside: bool


def file_images(session: Session, images: Sequence[Received], rules: Rules) -> dict[str, Filed]:
    studies: dict[str, dict[tuple[str, str, str], list[Received]]] = defaultdict(lambda: defaultdict(list))
    for image in images:
        studies[image.header.study_uid][case_key(image.header)].append(image)
    filed: dict[str, Filed] = {}
    for study_uid, groups in sorted(studies.items()):
        cases = {(case.study_uid, case.series_uid, case.sop_uid): case for case in lock_study(session, study_uid)}
        for key, group in groups.items():
            if key not in cases:
                cases[key] = states.new(group[0].header, time.time())
                session.add(cases[key])
                session.flush()
            filed |= _file_under(session, cases[key], group)
        reroute(list(cases.values()), rules)
    return filed


def lock_study(session: Session, study_uid: str) -> list[Case]:
    return list(session.scalars(select(Case).filter_by(study_uid=study_uid).order_by(Case.id).with_for_update()))


def reroute(study: list[Case], rules: Rules) -> None:
    """A series that has neither its images nor an outcome cannot be chosen."""
    cases = [case for case in study if case.holding is Holding.ALL or case.outcome]
    routes = route_study([Candidate(case.header, case.extent, case.failure) for case in cases], rules)
    for case, route in zip(cases, routes, strict=True):
        if route.pipeline is not case.pipeline or not case.reason:
            log.info("case %d: %s (%s)", case.id, route.pipeline or "ignored", route.reason)
        states.routed(case, route)


def _file_under(session: Session, case: Case, group: list[Received]) -> dict[str, Filed]:
    copies: dict[str, list[Image | _NewImage]] = defaultdict(list)
    for row in session.scalars(select(Image).where(Image.sop_uid.in_({image.header.sop_uid for image in group}))):
        copies[row.sop_uid].append(row)
    filed = {image.file: _file_image(session, case, image, copies[image.header.sop_uid]) for image in group}
    # In one statement: the session's own bookkeeping for each row costs more than the row.
    if fresh := [row for rows in copies.values() for row in rows if isinstance(row, _NewImage)]:
        session.connection().execute(insert(Image), list(map(vars, fresh)))
    if added := [image for image in group if filed[image.file].added]:
        in_use = {row.file for rows in copies.values() for row in rows if not row.set_aside}
        states.gained_images(case, _add_planes(session, case, [image for image in added if image.file in in_use]))
    return filed


def _file_image(session: Session, case: Case, image: Received, copies: list[Image | _NewImage]) -> Filed:
    own = [copy for copy in copies if copy.case_id == case.id]
    if any(copy.file == image.file for copy in own):  # filed just before a crash
        return Filed(case, added=False, duplicate=False)
    # After a failure of hilum's own, the earlier file may be lost or damaged, so even the same bytes start afresh.
    if not case.faulted and any(checksum(copy.file) == checksum(image.file) for copy in own):
        return Filed(case, added=False, duplicate=True)
    # The first copy stays in use, unless it could not be analysed: then this one may be the repair.
    repair = bool(own) and case.outcome is not None and case.outcome.status is not Status.ANALYSED
    if repair:
        session.execute(delete(Slice).where(Slice.file.in_([copy.file for copy in own])))
        for copy in own:
            copy.set_aside = True
    elif copies:
        case.conflicts += 1
        log.warning("case %d: an image came with the UID of a different, earlier one", case.id)
    added = repair or not own
    copies.append(_NewImage(image.file, case.id, image.header.sop_uid, set_aside=not added))
    return Filed(case, added, duplicate=False)


def _add_planes(session: Session, case: Case, images: list[Received]) -> Extent:
    for image in images:
        if speaks_better(image.header, case.header) or image.header.sop_uid == case.header.sop_uid:
            case.header = image.header
    rows = [{"case_id": case.id, "file": image.file, **vars(plane)} for image in images for plane in image.planes]
    if rows:
        session.flush()
        session.connection().execute(insert(Slice), rows)
    if case.header.modality != "CT":
        return Extent()
    length = func.coalesce(func.max(Slice.position) - func.min(Slice.position), 0.0)
    measures = select(func.count(), func.count(Slice.position.distinct()), length)
    return Extent(*session.execute(measures.where(Slice.case_id == case.id)).one())
