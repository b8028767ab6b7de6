import re
import shlex
import subprocess
from importlib.metadata import version

import pytest

from hilum.config import Config, read_config
from tests.site import hilum


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_first_config_has_the_defaults_and_is_closed_to_others(tmp_path):
    assert hilum("init").exit_code == 0
    written = tmp_path / "hilum.toml"
    assert read_config(written).model_dump() == Config(data_dir=tmp_path / "hilum-data").model_dump()
    assert list(tmp_path.iterdir()) == [written]
    assert not written.stat().st_mode & 0o007


def test_every_setting_in_its_comments_can_be_switched_on(tmp_path):
    hilum("init")
    written = tmp_path / "hilum.toml"
    written.write_text(re.sub(r"(?m)^#(?! \S)", "", written.read_text()))
    config = read_config(written)
    assert config.chosen_bundles()
    assert (len(config.destinations), len(config.dicom.callers), len(config.rules)) == (3, 2, 1)


@pytest.mark.parametrize("name", ["data", 'Röntgen "A" \\ $1 # 🫁'])
def test_a_data_directory_is_taken_from_where_the_command_ran(tmp_path, name):
    assert hilum("init", "--config", "etc/site.toml", "--data-dir", name).exit_code == 0
    assert read_config(tmp_path / "etc" / "site.toml").data_dir == tmp_path / name


def test_nothing_is_overwritten(tmp_path):
    (tmp_path / "hilum.toml").write_text("mine")
    result = hilum("init")
    assert (result.exit_code, (tmp_path / "hilum.toml").read_text()) == (2, "mine")
    assert "is there already" in result.stderr


def test_a_place_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "etc").write_text("a file, in the folder's place")
    result = hilum("init", "--config", "etc/hilum.toml")
    assert (result.exit_code, result.stderr) == (2, "hilum: etc: File exists\n")


def test_the_command_that_it_suggests_is_this_hilum():
    program, *arguments = shlex.split(hilum("init", "--config", "my site.toml").stdout.splitlines()[-1])
    assert arguments == ["serve", "--config", "my site.toml"]
    assert subprocess.check_output([program, "--version"], text=True) == f"hilum {version('hilum')}\n"
