import os

import pytest

from dicom_node.errors import CannotStart
from hilum import data_dir
from hilum.config import read_config
from tests.site import write_config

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
