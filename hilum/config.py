"""The config file."""

import os
import re
import tomllib
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Self
from urllib.parse import urlsplit

from pydantic import AfterValidator, Field, ValidationError, model_validator
from pydantic_core import ErrorDetails

from dicom_node.errors import CannotStart
from dicom_node.settings import Located, Port, Section, Site, is_loopback
from hilum.logs import Format
from worker.bundle import Bundle, check_names, choose_bundles, locate_bundle
from worker.runtimes.names import RuntimeName

VARIABLES = {"broker_url": "HILUM_BROKER_URL", "database_url": "HILUM_DATABASE_URL"}
_WORDING = {
    "extra_forbidden": "unknown key",
    "missing": "this key is required",
    "model_type": "Input should be a table",
    "path_type": "Input should be a path, in quotes",
    "tuple_type": "Input should be a list",
    "frozen_set_type": "Input should be a list",
    "ip_any_network": "Input should be an IP address, or a block such as 192.0.2.0/24",
}


def _url(example: str, schemes: tuple[str, ...], path: str = ".*") -> AfterValidator:
    def checked(url: str) -> str:
        """A library that read a password as a host would quote it, in its error and to the resolver."""
        with suppress(ValueError):  # its message may quote a password too
            parts = urlsplit(url)
            whole = url.count("@") == parts.netloc.count("@") <= 1
            if whole and parts.scheme in schemes and parts.port != 0 and re.fullmatch(path, parts.path):
                return url
        raise ValueError(f"expected a URL such as {example}, with any password percent-encoded")

    return AfterValidator(checked)


BrokerUrl = Annotated[str, _url("redis://host:port/0", ("redis", "rediss"), r"/?\d*")]
DatabaseUrl = Annotated[str, _url("postgresql://host:port/database", ("postgresql", "postgresql+psycopg"))]


class Address(Section):
    host: str = "127.0.0.1"
    port: Port


class Web(Address):
    """Pages behind a sign-in."""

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


class Console(Web):
    port: Port = 8411


class Flower(Web):
    port: Port = 5555


class Config(Site):
    data_dir: Located
    broker_url: BrokerUrl | None = Field(None, repr=False)
    database_url: DatabaseUrl | None = Field(None, repr=False)
    runtime: RuntimeName = RuntimeName.AUTO
    bundles: tuple[str, ...] = ()
    live: frozenset[str] = frozenset()
    log_format: Format = "text"
    console: Console = Console()
    flower: Flower = Flower()

    def chosen_bundles(self) -> list[Bundle]:
        bundles = choose_bundles(self.bundles)
        check_names("live", self.live, bundles)
        check_names("priorities", self.priorities, bundles)
        return bundles


def read_config(path: Path) -> Config:
    """A relative path is taken from the file's folder. The URLs hold passwords, so the environment may give them."""
    given = {key: os.environ[name] for key, name in VARIABLES.items() if os.environ.get(name)}
    try:
        config = Config.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")) | given, context=path.parent)
    except OSError as error:
        raise CannotStart(f"cannot read {path}: {error.strerror}") from error
    except ValidationError as error:
        places = ((_place(fault), _plain(fault)) for fault in error.errors())
        faults = (": ".join(filter(None, (VARIABLES[at] if at in given else at, why))) for at, why in places)
        raise CannotStart(f"{path}: {'; '.join(faults)}") from error
    except ValueError as error:
        raise CannotStart(f"{path} is not TOML in UTF-8: {error}") from error
    bundles = tuple(str(locate_bundle(name, path.parent)) for name in config.bundles)
    return config.model_copy(update={"bundles": bundles})


def read_address(option: str, text: str) -> Address:
    host, _, port = text.rpartition(":")
    try:
        return Address(host=host.strip("[]"), port=int(port)) if host else Address(port=int(port))
    except ValueError:
        raise CannotStart(f"{option} {text}: expected a port, or HOST:PORT") from None


def _place(fault: ErrorDetails) -> str:
    """As people count: the first destination is `destinations[1]`."""
    steps = (f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in fault["loc"] if step != "[key]")
    return "".join(steps).removeprefix(".")


def _plain(fault: ErrorDetails) -> str:
    return _WORDING.get(fault["type"], fault["msg"].removeprefix("Value error, "))
