"""The metrics as faults move them, the alert rules, and the log."""

import json
import logging
import os
import re
import subprocess
from pathlib import Path

from prometheus_client.parser import text_string_to_metric_families

from dicom_node.ledger.schema import Case
from hilum import logs
from hilum.console.app import create_app
from hilum.console.desk import Desk
from tests.peers import program
from tests.site import Pacs
from tests.studies import small_film
from tests.ward import Ward

ROOT = Path(__file__).parents[2]
MONITORING = ROOT / "deploy" / "monitoring"


def served(ward):
    return create_app(Desk(ward.site, ward.ledger, ward.bundles)).test_client().get("/metrics").text


def value(ward, name, **labels):
    samples = (sample for family in text_string_to_metric_families(served(ward)) for sample in family.samples)
    (found,) = (sample.value for sample in samples if (sample.name, sample.labels) == (f"hilum_{name}", labels))
    return found


def test_a_waiting_study_and_an_unfiled_image_show(tmp_path):
    (ward := Ward(tmp_path)).receive(small_film())
    with ward.ledger.write() as session:
        session.get_one(Case, 1).touched_at -= 3600
    assert value(ward, "queue_wait_seconds", pipeline="cxr") >= 3600
    ward.work()
    assert value(ward, "queue_wait_seconds", pipeline="cxr") == value(ward, "images_unfiled") == 0
    ward.acknowledge(small_film())
    for path in ward.spool.inbox.iterdir():
        os.utime(path, (0, 0))
    assert value(ward, "images_unfiled") == 1


def test_a_destination_is_failing_from_its_first_failure_until_it_has_caught_up(tmp_path):
    ward = Ward(tmp_path, (pacs := Pacs()).settings)
    ward.receive(small_film())
    ward.work()
    assert value(ward, "destination_failing", destination="pacs") == 0
    ward.deliver()
    assert value(ward, "destination_failing", destination="pacs") == 1
    with pacs:
        ward.deliver()
    assert value(ward, "destination_failing", destination="pacs") == 0


def test_the_alert_rules_pass_their_tests():
    subprocess.run([program("promtool"), "test", "rules", "alerts.test.yml"], cwd=MONITORING, check=True)


def test_the_manual_has_every_metric_and_every_alert(tmp_path):
    page, rules = (ROOT / "docs" / "monitoring.md").read_text(), (MONITORING / "alerts.yml").read_text()
    names = {family.name for family in text_string_to_metric_families(served(Ward(tmp_path)))}
    assert set(re.findall(r"hilum_\w+", page)) == names | {"hilum_ready"}
    assert set(re.findall(r"Hilum\w+", page)) == set(re.findall(r"alert: (\w+)", rules))


def test_a_librarys_exception_is_logged_on_one_line_without_its_message():
    error = ValueError("QQNAME")
    record = logging.makeLogRecord({"msg": "case 7: it\nfailed", "exc_info": (ValueError, error, None)})
    line = logs.FORMATTERS["json"].format(record)
    assert (json.loads(line)["case"], line.count("\n")) == (7, 0)
    assert all("ValueError" in (text := one.format(record)) and "QQ" not in text for one in logs.FORMATTERS.values())
