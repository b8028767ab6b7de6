import os

import pytest

from dicom_node.errors import CannotStart
from hilum import data_dir
from hilum.config import read_config
from tests.site import hilum, write_config

NOBODY = 65534


def test_a_ledger_that_this_user_may_not_see_is_not_taken_for_a_new_site(tmp_path):
    config, user = read_config(write_config(tmp_path)), os.geteuid()
    config.data_dir.mkdir(mode=0)
    os.seteuid(user or NOBODY)
    try:
        with pytest.raises(CannotStart, match="run as its owner"), data_dir.existing_ledger(config):
            pass
    finally:
        os.seteuid(user)
        config.data_dir.rmdir()


def test_a_shell_that_lacks_the_sites_url_gets_no_ledger_of_its_own(tmp_path, postgresql):
    data_dir.prepare(read_config(write_config(tmp_path, database_url=postgresql.new_database())))
    for command in (["users", "list"], ["studies"]):
        result = hilum(*command, "--config", write_config(tmp_path))
        assert (result.exit_code, "set HILUM_DATABASE_URL" in result.stderr) == (2, True)
    assert not list(tmp_path.glob("data/ledger*"))


def test_an_embedded_ledger_is_not_left_behind_with_what_it_owes(tmp_path, postgresql):
    data_dir.prepare(read_config(write_config(tmp_path)))
    with pytest.raises(CannotStart, match="give a new `data_dir`"):
        data_dir.prepare(read_config(write_config(tmp_path, database_url=postgresql.new_database())))


def test_an_empty_database_is_not_taken_for_the_sites_ledger(tmp_path, postgresql):
    data_dir.prepare(read_config(write_config(tmp_path, database_url=postgresql.new_database())))
    mistaken = write_config(tmp_path, database_url=postgresql.new_database())
    with pytest.raises(CannotStart, match="is not in this database"):
        data_dir.prepare(read_config(mistaken))
    assert "is not in this database" in hilum("studies", "--config", mistaken).stderr
