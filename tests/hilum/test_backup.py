"""The commands of docs/backup.md, as they are written there."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from dicom_node.ledger.oversight import User
from dicom_node.ledger.schema import Case, Image
from tests.peers import needs
from tests.site import hilum
from tests.studies import small_film
from tests.ward import Ward

PAGE = (Path(__file__).parents[2] / "docs" / "backup.md").read_text()


def follow(heading, database, environment):
    section = PAGE.partition(f"## {heading}\n")[2].partition("\n## ")[0]
    steps = re.findall(r"^(?:With (SQLite|PostgreSQL))?.*\n\n```sh\n((?s:.*?))```", section, re.MULTILINE)
    script = "".join(commands for meant_for, commands in steps if meant_for in ("", database))
    subprocess.run(["sh", "-euc", script], env=environment, check=True)


@pytest.mark.parametrize("spool_survives", [False, True])
@pytest.mark.parametrize("database", ["SQLite", "PostgreSQL"])
def test_a_restored_site_finishes_what_it_owed_and_reports_nothing_twice(
    request, tmp_path, pacs, database, spool_survives
):
    needs("rsync", "sqlite3" if database == "SQLite" else "pg_dump")
    folders = {"DATA": str(tmp_path / "data"), "BACKUP": str(tmp_path / "the backup")}

    def provide():
        if database == "SQLite":
            return {}, os.environ | folders
        url = (server := request.getfixturevalue("postgresql")).new_database()
        return {"database_url": url}, server.environment(url.rpartition("/")[2]) | folders

    settings, environment = provide()
    ward = Ward(tmp_path, pacs.settings, **settings)
    delivered, owed, pending, unfiled, later, last, new = (small_film() for _ in range(7))
    ward.receive(delivered), ward.work(), ward.deliver()
    ward.receive(owed), ward.work()
    ward.receive(pending), ward.acknowledge(unfiled)
    hilum("users", "add", "reader", "--config", ward.config, typed="correct horse battery")
    follow("Back up", database, environment)
    ward.receive(later), ward.work(), ward.deliver()
    ward.acknowledge(last)  # into a file that was still blank at the backup

    ward.ledger.engine.dispose()
    if not spool_survives:
        shutil.rmtree(tmp_path / "data")
        settings, environment = provide()
    follow("Restore", database, environment)
    before, pacs.received = pacs.received, []
    ward = Ward(tmp_path, pacs.settings, **settings)
    ward.intake.recover()
    ward.receive(new), ward.work(), ward.deliver()

    expected = [owed, pending, unfiled, new, *[later, last] * spool_survives]
    assert sorted(one.StudyInstanceUID for one in pacs.received) == sorted(one.StudyInstanceUID for one in expected)
    reports = {(one.StudyInstanceUID, one.SOPInstanceUID) for one in before + pacs.received}
    assert len(reports) == len(dict(reports)) == 6 + spool_survives
    assert [user.name for user in ward.rows(User)] == ["reader"]
    assert {case.conflicts for case in ward.rows(Case)} == {0}
    assert {path.name for path in ward.spool.images.iterdir()} == {image.file for image in ward.rows(Image)}
