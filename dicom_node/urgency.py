"""How soon a case should be read."""

from collections.abc import Iterable, Mapping
from enum import IntEnum
from typing import Literal

from dicom_node.findings import EMBOLISM, Finding, Outcome, Status
from dicom_node.headers import Header

type Priority = Literal["A", "S"]  # as soon as possible, and stat: HL7's table 0485. They sort in that order.
_PRIOR_SECONDS = 48 * 3600


class Urgency(IntEnum):
    EMBOLISM = 0
    NOT_ANALYSED = 1  # nobody has looked at it
    FLAGGED = 2
    PENDING = 3
    NOT_FLAGGED = 4
    PRIOR = 5
    IGNORED = 6


def is_prior(header: Header, received_at: float) -> bool:
    """A study without a usable date is current."""
    return header.studied_by is not None and received_at - header.studied_by > _PRIOR_SECONDS


def urgency(status: Status, outcome: Outcome | None, *, prior: bool) -> Urgency:
    """A flag stands while late images are being looked at."""
    flagged = {finding.name for finding in outcome.findings if finding.flagged} if outcome else set()
    if status is Status.IGNORED:
        return Urgency.IGNORED
    if prior:
        return Urgency.PRIOR
    if flagged:
        return Urgency.EMBOLISM if EMBOLISM in flagged else Urgency.FLAGGED
    return {Status.NOT_ANALYSED: Urgency.NOT_ANALYSED, Status.PENDING: Urgency.PENDING}.get(status, Urgency.NOT_FLAGGED)


def priority(findings: Iterable[Finding], site: Mapping[str, Priority], sent: Iterable[str]) -> Priority | None:
    """None if there is none to give, or if it is below one that the study has been `sent` already."""
    given: dict[str, Priority] = {**site, EMBOLISM: "S"}
    highest = max((given[one.name] for one in findings if one.flagged and one.name in given), default=None)
    return highest if highest and highest >= max(sent, default="") else None
