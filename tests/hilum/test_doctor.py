import re
import socket

from dicom_node.ledger.schema import Case
from hilum.rig.programs import free_port
from tests.site import Pacs, hilum, write_config
from tests.studies import small_film
from tests.ward import Ward
from worker.bundle import locate_bundle


def failures(config):
    """Each with its cause. A failure without a line of advice is not found."""
    result = hilum("doctor", "--config", config)
    found = dict(re.findall(r"^FAIL  (.+?): (.+)\n {6}\S", result.stdout, re.MULTILINE))
    assert result.exit_code == (1 if found else 0)
    return found


def test_a_sound_site_passes_and_nothing_is_created(tmp_path):
    with Pacs() as pacs:
        assert failures(write_config(tmp_path, dicom={"port": free_port()}, destinations=[pacs.settings])) == {}
    assert not (tmp_path / "data").exists()


def test_a_mistake_in_the_config_is_named(tmp_path):
    assert "prot: unknown key" in failures(write_config(tmp_path, prot=1))["config"]


def test_every_failure_is_found_in_one_run(tmp_path):
    bundle = locate_bundle("pe-starter").copy(tmp_path / "bundle")
    for graph in bundle.glob("*.onnx"):
        graph.write_bytes(b"damaged")
    with socket.create_server(("127.0.0.1", 0)) as taken, Pacs() as pacs:
        ward = Ward(
            tmp_path,
            pacs.settings,
            Pacs("absent").settings,
            dicom={"port": taken.getsockname()[1]},
            broker_url=f"redis://127.0.0.1:{free_port()}",
            bundles=["bundle"],
            storage={"reserve_mb": 0},
        )
        pacs.answers += [0xA900] * 5
        ward.receive(small_film())
        ward.work()
        ward.deliver(5)
        ward.receive(small_film())
        with ward.ledger.write() as session:
            session.get_one(Case, 2).touched_at -= 3600
        ward.config.write_text(ward.config.read_text().replace("reserve_mb = 0", f"reserve_mb = {10**9}"))
        (tmp_path / "data" / "spool").chmod(0o755)
        found = failures(ward.config)
    causes = {
        "directory": "other users can reach",
        "disk": "images are refused",
        "port": "Address already in use",
        "queue": "1 waiting for a worker, the longest for 60 minutes",
        "results": "refused for good",
        "broker": "Connection refused",
        "bundles": "does not match its checksum",
        "ctpa runtime": "does not match its checksum",
        "destination absent": "Connection refused",
    }
    assert found.keys() == causes.keys()
    assert all(cause in found[check] for check, cause in causes.items()), found


def test_a_damaged_ledger_is_found(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data" / "ledger.sqlite").write_bytes(b"not a database" * 100)
    assert "file is not a database" in failures(write_config(tmp_path))["ledger"]
