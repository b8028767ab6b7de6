"""The ledger's tables. A change here needs a migration in `alembic/versions`. Times are Unix seconds."""

from enum import StrEnum
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import (
    JSON,
    BigInteger,
    Connection,
    Dialect,
    Enum,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    TypeDecorator,
    UniqueConstraint,
    event,
    select,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, relationship

from dicom_node.completion import Arrival
from dicom_node.findings import Outcome, Pipeline, Status
from dicom_node.headers import Header
from dicom_node.routing.route import Extent
from dicom_node.urgency import is_prior, urgency

_LONGEST_SEARCH = 400  # an entry of a PostgreSQL index holds 2,700 bytes
_LONG = BigInteger().with_variant(Integer, "sqlite")  # a large network has 2³¹ slices within two years


class DeliveryState(StrEnum):
    OWED = "owed"
    STORED = "stored"
    REFUSED = "refused"


class Holding(StrEnum):
    """How much of a case is in the spool."""

    ALL = "all"
    SOME = "some"  # its images were deleted, and fewer have come again
    NONE = "none"


class Value(TypeDecorator[Any]):
    """A frozen dataclass, as JSON."""

    impl = JSON(none_as_null=True)
    cache_ok = True

    def __init__(self, kind: type) -> None:
        super().__init__()
        self.kind, self._adapter = kind, TypeAdapter[Any](kind)

    def process_bind_param(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.dump_python(value, mode="json")

    def process_result_value(self, value: Any, dialect: Dialect) -> Any:
        return None if value is None else self._adapter.validate_python(value)


def _text(kind: type[StrEnum]) -> Enum:
    return Enum(kind, native_enum=False, length=16, values_callable=lambda members: list(map(str, members)))


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )


class Case(Base):
    """A radiograph, or a series of any other kind. Only `states.py` changes its state."""

    __tablename__ = "cases"
    __table_args__ = (
        UniqueConstraint("study_uid", "series_uid", "sop_uid"),
        Index(None, "status", "pipeline"),
        Index(None, "holding", "status", "touched_at"),
        Index(None, "urgency", "received_at", "pipeline", "search"),
        {"sqlite_autoincrement": True},
    )

    id: Mapped[int] = mapped_column(primary_key=True)
    study_uid: Mapped[str]
    series_uid: Mapped[str]
    sop_uid: Mapped[str]  # empty for a series
    received_at: Mapped[float]
    last_image_at: Mapped[float]
    concluded_at: Mapped[float | None]
    touched_at: Mapped[float]  # its place in the queue while it is pending, and then when retention starts
    holding: Mapped[Holding] = mapped_column(_text(Holding))
    header: Mapped[Header] = mapped_column(Value(Header))
    extent: Mapped[Extent] = mapped_column(Value(Extent))
    conflicts: Mapped[int]  # images that came again with other bytes, or that another case also has

    pipeline: Mapped[Pipeline | None] = mapped_column(_text(Pipeline))
    reason: Mapped[str]
    named: Mapped[bool]

    status: Mapped[Status] = mapped_column(_text(Status))
    arrival: Mapped[Arrival] = mapped_column(_text(Arrival), index=True)
    revision: Mapped[int]  # rises with everything that could change the outcome
    worked_revision: Mapped[int]
    attempts: Mapped[int]  # leases since the last step that ended well
    excuses: Mapped[int]  # leases since then that a restart cut short, and that are not counted
    lease: Mapped[str | None]
    lease_until: Mapped[float]

    outcome: Mapped[Outcome | None] = mapped_column(Value(Outcome))  # the latest, even once reopened
    failure: Mapped[str]  # why the present images gave no answer
    faulted: Mapped[bool]  # that was a failure of hilum's, so the same images are worth another try
    live: Mapped[list[str]] = mapped_column(JSON)  # findings that were out of shadow for that outcome

    urgency: Mapped[int]  # these two follow from the rest
    search: Mapped[str]

    reports: Mapped[list[Issued]] = relationship(order_by="Issued.id")


@event.listens_for(Case, "before_insert")
@event.listens_for(Case, "before_update")
def _index_for_the_worklist(_mapper: object, connection: Connection, case: Case) -> None:
    header, patient = case.header, case.header.patient
    outcome = _standing_outcome(connection, case)
    case.urgency = int(urgency(case.status, outcome, prior=is_prior(header, case.last_image_at)))
    case.search = " ".join((patient.id, patient.accession, patient.name, header.scanner)).casefold()[:_LONGEST_SEARCH]


def _standing_outcome(connection: Connection, case: Case) -> Outcome | None:
    """While a better CTPA series waits for its own answer, the study keeps the place that the last one gave it."""
    if case.outcome or (case.pipeline, case.status) != (Pipeline.CTPA, Status.PENDING):
        return case.outcome
    answered = select(Case.outcome).filter_by(study_uid=case.study_uid, sop_uid="", failure="")
    return connection.scalar(answered.where(Case.concluded_at.is_not(None)).order_by(Case.concluded_at.desc()).limit(1))


class Image(Base):
    __tablename__ = "images"

    file: Mapped[str] = mapped_column(primary_key=True)  # in the spool
    case_id: Mapped[int] = mapped_column(ForeignKey(Case.id), index=True)
    sop_uid: Mapped[str] = mapped_column(index=True)
    set_aside: Mapped[bool]  # another copy of this image is the one in use


class Slice(Base):
    """An axial CT frame, with what the worker has learnt of it so far."""

    __tablename__ = "slices"
    __table_args__ = (Index(None, "case_id", "position"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(_LONG, primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey(Case.id))
    file: Mapped[str] = mapped_column(ForeignKey(Image.file), index=True)
    frame: Mapped[int | None]
    position: Mapped[float]
    acquisition: Mapped[int]
    patient: Mapped[int]
    work: Mapped[Any] = mapped_column(JSON(none_as_null=True), nullable=True)


class Issued(Base):
    """A Structured Report with its heatmaps and its HL7 message, for test destinations or for clinical ones."""

    __tablename__ = "reports"

    id: Mapped[int] = mapped_column(primary_key=True)
    case_id: Mapped[int] = mapped_column(ForeignKey(Case.id), index=True)
    test: Mapped[bool]
    fingerprint: Mapped[str]  # of what it says
    series_uid: Mapped[str]
    sop_uid: Mapped[str]
    files: Mapped[list[str]] = mapped_column(JSON)  # in the spool; the Structured Report is first
    issued_at: Mapped[float]
    findings: Mapped[list[str]] = mapped_column(JSON)  # that it is about
    priority: Mapped[str]  # in its HL7 message; empty for none

    deliveries: Mapped[list[Delivery]] = relationship(order_by="Delivery.id", back_populates="report")


class Delivery(Base):
    """One object, for one destination."""

    __tablename__ = "deliveries"
    __table_args__ = (Index(None, "state", "destination", "due_at"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    report_id: Mapped[int] = mapped_column(ForeignKey(Issued.id), index=True)
    file: Mapped[str]
    destination: Mapped[str]
    state: Mapped[DeliveryState] = mapped_column(_text(DeliveryState))
    attempts: Mapped[int]
    due_at: Mapped[float]
    error: Mapped[str]
    closed_at: Mapped[float | None]

    report: Mapped[Issued] = relationship(back_populates="deliveries")
