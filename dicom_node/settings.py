"""The parts of the config file that the node runs by."""

from ipaddress import ip_address
from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    IPvAnyNetwork,
    StrictBool,
    StringConstraints,
    ValidationInfo,
    model_validator,
)

from dicom_node.findings import EMBOLISM
from dicom_node.urgency import Priority


def _not_blank(path: object) -> object:
    if isinstance(path, str) and not path.strip():
        raise ValueError("the path is empty")
    return path


def _located(path: Path, info: ValidationInfo) -> Path:
    """A relative path starts at the config file's folder, which is the validation's context."""
    return ((info.context or Path()) / path.expanduser()).resolve()


def _ae_title(title: str) -> str:
    if not (0 < len(title) <= 16 and title.isascii() and title.isprintable() and "\\" not in title):
        raise ValueError("an AE title has 1 to 16 ASCII characters, and no backslash")
    return title


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


AeTitle = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(_ae_title)]
Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=64)]
Port = Annotated[int, Field(ge=1, le=65535, strict=True)]
Located = Annotated[Path, BeforeValidator(_not_blank), AfterValidator(_located)]
Seconds = Annotated[float, Field(gt=0, strict=True, allow_inf_nan=False)]
Days = Annotated[float, Field(ge=0, strict=True)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class Tls(Section):
    """PEM files."""

    ca: Located  # the authorities whose signature the other end must show
    certificate: Located | None = None
    key: Located | None = None  # unless it is in the certificate's file


class ServerTls(Tls):
    certificate: Located


class Caller(Section):
    ae_title: AeTitle
    host: IPvAnyNetwork | None = None  # one address, or a block of them


class Listener(Section):
    host: str = "127.0.0.1"
    port: Port = 11112
    ae_title: AeTitle = "HILUM"
    callers: tuple[Caller, ...] = ()
    tls: ServerTls | None = None
    quiet_seconds: Seconds = 15.0
    idle_seconds: Seconds = 120.0

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if not self.callers and not is_loopback(self.host):
            raise ValueError(f"listening on {self.host or 'every address'} needs a list of allowed `callers`")
        return self

    def allows(self, ae_title: str, host: str) -> bool:
        address = ip_address(host.removeprefix("::ffff:"))
        return not self.callers or any(
            caller.ae_title == ae_title and (caller.host is None or address in caller.host) for caller in self.callers
        )


class Destination(Section):
    name: Name
    kind: Literal["dicom", "hl7"] = "dicom"
    host: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    port: Port
    ae_title: AeTitle = ""
    application: str = ""  # for HL7: MSH-5
    facility: str = ""  # and MSH-6
    test: StrictBool = False
    tls: Tls | None = None
    reply_seconds: Seconds = 30.0

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "dicom" and not self.ae_title:
            raise ValueError("a DICOM destination needs an `ae_title`")
        if stray := self.model_fields_set & ({"ae_title"} if self.kind == "hl7" else {"application", "facility"}):
            raise ValueError(f"`{min(stray)}` has no meaning for a destination of kind {self.kind}")
        return self


class Storage(Section):
    """Each time runs from when nothing more is owed for a case."""

    images_days: Days = 7.0
    ignored_days: Days = 0.25
    ledger_days: Days = 400.0
    reserve_mb: Annotated[int, Field(ge=0, strict=True)] | None = None


type RuleField = Literal[
    "body_part", "image_type", "kernel", "manufacturer", "modality", "protocol", "series_description", "station",
    "study_description", "view",
]  # fmt: skip
Patterns = Annotated[tuple[str, ...], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]


class Rule(Section):
    """It applies when each field of the `Header` fits one of its patterns."""

    name: Name
    when: Annotated[dict[RuleField, Patterns], Field(min_length=1)]
    then: Literal["ignore", "cxr", "ctpa"]


def _not_embolism(priorities: dict[str, Priority]) -> dict[str, Priority]:
    if priorities.get(EMBOLISM, "S") != "S":
        raise ValueError(f"{EMBOLISM} is always S")
    return priorities


class Site(Section):
    dicom: Listener = Listener()
    destinations: tuple[Destination, ...] = ()
    storage: Storage = Storage()
    rules: tuple[Rule, ...] = ()
    priorities: Annotated[dict[str, Priority], AfterValidator(_not_embolism)] = Field({})

    @model_validator(mode="after")
    def _names_differ(self) -> Self:
        names = [destination.name for destination in self.destinations]
        if len(set(names)) < len(names):
            raise ValueError("each destination needs a name of its own")
        return self
