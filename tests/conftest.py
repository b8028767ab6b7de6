import os
import subprocess
from pathlib import Path

import pytest

from hilum.config import VARIABLES
from tests.peers import missing, program
from tests.services import PostgreSQL
from tests.site import Pacs


@pytest.fixture(scope="session")
def shared_data():
    folder = Path(__file__).resolve().parents[2] / "shared" / "data"
    if not folder.is_dir():
        missing("the public data sets in ../shared/data")
    return folder


@pytest.fixture(scope="session", autouse=True)
def _no_site_of_the_developers():
    """Or the tests would write to the ledger that the shell's environment names."""
    for name in VARIABLES.values():
        os.environ.pop(name, None)


@pytest.fixture(scope="session")
def postgresql():
    with PostgreSQL() as running:
        yield running


@pytest.fixture
def pacs():
    with Pacs() as running:
        yield running


@pytest.fixture(scope="session")
def keys(tmp_path_factory):
    """hilum, a peer and a misnamed peer under one authority, and a stranger who signs for itself."""
    folder = tmp_path_factory.mktemp("keys")
    for name in ("ca", "hilum", "peer", "misnamed", "stranger"):
        signer = [] if name in ("ca", "stranger") else ["-CA", "ca.pem", "-CAkey", "ca.key"]
        address = "DNS:pacs.example" if name == "misnamed" else "IP:127.0.0.1"
        command = [program("openssl"), "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}", *signer]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-addext", f"subjectAltName={address}"]
        usage = ["-addext", "basicConstraints=CA:FALSE" if signer else "keyUsage=keyCertSign,digitalSignature"]
        subprocess.run(command + files + usage, cwd=folder, check=True, capture_output=True)
    return folder
