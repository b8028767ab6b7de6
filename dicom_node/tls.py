"""TLS 1.2 or later, as PS3.15 B.12 asks, trusting only the authorities that the config names."""

import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from dicom_node.errors import CannotStart
from dicom_node.settings import Tls


def context(settings: Tls, *, server: bool) -> ssl.SSLContext:
    """Either end demands the other's certificate, and a client also checks the host name in it."""
    made = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER if server else ssl.PROTOCOL_TLS_CLIENT)
    made.minimum_version, made.verify_mode = ssl.TLSVersion.TLSv1_2, ssl.CERT_REQUIRED
    with _naming("a PEM certificate", settings.ca):
        made.load_verify_locations(settings.ca)
    if settings.certificate:
        _identify(made, settings.certificate, settings.key)
    return made


def web_context(certificate: Path, key: Path | None) -> ssl.SSLContext:
    """For HTTPS, where the client signs in and shows no certificate."""
    _identify(made := ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), certificate, key)
    return made


def _identify(made: ssl.SSLContext, certificate: Path, key: Path | None) -> None:
    with _naming("a PEM certificate with its unencrypted key", certificate, key):
        made.load_cert_chain(certificate, key, password=b"")  # or OpenSSL would prompt


@contextmanager
def _naming(expected: str, *paths: Path | None) -> Iterator[None]:
    files = " and ".join(str(path) for path in paths if path)
    try:
        yield
    except ssl.SSLError as error:
        raise CannotStart(f"cannot use {files} for TLS: expected {expected}") from error
    except OSError as error:
        raise CannotStart(f"cannot read {files}: {error.strerror}") from error
