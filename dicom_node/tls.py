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
        with _naming("a PEM certificate with its unencrypted key", settings.certificate, settings.key):
            made.load_cert_chain(settings.certificate, settings.key, password=b"")  # or OpenSSL would prompt
    return made


@contextmanager
def _naming(expected: str, *paths: Path | None) -> Iterator[None]:
    files = " and ".join(str(path) for path in paths if path)
    try:
        yield
    except ssl.SSLError as error:
        raise CannotStart(f"cannot use {files} for TLS: expected {expected}") from error
    except OSError as error:
        raise CannotStart(f"cannot read {files}: {error.strerror}") from error
