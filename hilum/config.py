"""The config file."""

import tomllib
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, ValidationError, model_validator
from pydantic_core import ErrorDetails

from dicom_node.errors import CannotStart
from dicom_node.settings import Located, Port, Section, Site, is_loopback
from worker.bundle import Bundle, check_names, choose_bundles, locate_bundle
from worker.runtimes.names import RuntimeName

_WORDING = {
    "extra_forbidden": "unknown key",
    "missing": "this key is required",
    "model_type": "Input should be a table",
    "path_type": "Input should be a path, in quotes",
    "tuple_type": "Input should be a list",
    "frozen_set_type": "Input should be a list",
    "ip_any_network": "Input should be an IP address, or a block such as 192.0.2.0/24",
}


def _url(*schemes: str) -> AfterValidator:
    def checked(url: str) -> str:
        parts = urlsplit(url)
        try:
            if parts.scheme.partition("+")[0] in schemes and parts.port != 0:
                return url
        except ValueError:  # its message may quote a password
            pass
        raise ValueError(f"expected a URL such as {schemes[0]}://host:port")

    return AfterValidator(checked)


class Console(Section):
    host: str = "127.0.0.1"
    port: Port = 8411
    certificate: Located | None = None
    key: Located | None = None  # unless it is in the certificate's file

    @model_validator(mode="after")
    def _closed_by_default(self) -> Self:
        if not self.certificate and not is_loopback(self.host):
            raise ValueError(f"serving on {self.host or 'every address'} needs a `certificate`, for HTTPS")
        return self

    @property
    def url(self) -> str:
        host = f"[{self.host}]" if ":" in self.host else self.host
        return f"{'https' if self.certificate else 'http'}://{host}:{self.port}"


class Config(Site):
    data_dir: Located
    broker_url: Annotated[str, _url("redis", "rediss")] | None = None
    database_url: Annotated[str, _url("postgresql", "sqlite")] | None = None
    runtime: RuntimeName = RuntimeName.AUTO
    bundles: tuple[str, ...] = ()
    live: frozenset[str] = frozenset()
    console: Console = Console()

    def chosen_bundles(self) -> list[Bundle]:
        bundles = choose_bundles(self.bundles)
        check_names("live", self.live, bundles)
        check_names("priorities", self.priorities, bundles)
        return bundles


def read_config(path: Path) -> Config:
    """A relative path is taken from the file's folder."""
    try:
        config = Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")), context=path.parent)
    except OSError as error:
        raise CannotStart(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        faults = (": ".join(filter(None, (_place(fault), _plain(fault)))) for fault in error.errors())
        raise CannotStart(f"{path}: {'; '.join(faults)}") from error
    except ValueError as error:
        raise CannotStart(f"{path} is not TOML in UTF-8: {error}") from error
    bundles = tuple(str(locate_bundle(name, path.parent)) for name in config.bundles)
    return config.model_copy(update={"bundles": bundles})


def _place(fault: ErrorDetails) -> str:
    """As people count: the first destination is `destinations[1]`."""
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in fault["loc"] if step != "[key]")
    return "".join(steps).removeprefix(".")


def _plain(fault: ErrorDetails) -> str:
    return _WORDING.get(fault["type"], fault["msg"].removeprefix("Value error, "))
