from contextlib import nullcontext

import pytest

from dicom_node import broker
from dicom_node.errors import CannotStart
from hilum.rig.programs import free_port, running
from tests.peers import program


@pytest.mark.parametrize("name", ["peer", "misnamed", "stranger"])
def test_redis_over_tls_must_show_a_trusted_certificate_with_its_own_name(keys, tmp_path, monkeypatch, name):
    monkeypatch.setenv("SSL_CERT_FILE", str(keys / "ca.pem"))
    port, files = free_port(), ["--tls-cert-file", keys / f"{name}.pem", "--tls-key-file", keys / f"{name}.key"]
    where = ["--bind", "127.0.0.1", "--port", "0", "--tls-port", str(port)]
    with (
        running([program("redis-server"), *where, *files, "--tls-auth-clients", "no", "--save", ""], port),
        nullcontext() if name == "peer" else pytest.raises(CannotStart, match="certificate verify failed"),
    ):
        broker.check(broker.connect(f"rediss://127.0.0.1:{port}/0", tmp_path))
