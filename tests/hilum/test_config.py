import re
import socket
import tomllib
from pathlib import Path

import pytest

from dicom_node.settings import Destination, Section
from hilum import data_dir
from hilum.config import Config, read_config
from tests.site import hilum, hilum_json

PACS = '[[destinations]]\nname = "pacs"\nhost = "127.0.0.1"\nport = 104\nae_title = "PACS"\n'


def written(folder, text):
    (path := folder / "hilum.toml").write_text(f'data_dir = "data"\n{text}', encoding="utf-8")
    return path


def test_the_defaults_are_closed(tmp_path):
    config = read_config(written(tmp_path, PACS))
    assert (config.dicom.host, config.live, config.destinations[0].test) == ("127.0.0.1", frozenset(), False)
    assert config.data_dir == tmp_path / "data"


def test_a_file_saved_by_notepad_reads_the_same(tmp_path):
    path = written(tmp_path, PACS)
    clean = read_config(path)
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    assert read_config(path) == clean


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[dicom]\nprot = 104", "dicom.prot: unknown key"),
        ('[dicom]\nport = "many"', "dicom.port: Input should be a valid integer"),
        ('[dicom]\nhost = "0.0.0.0"', "needs a list of allowed `callers`"),
        ('[dicom]\nae_title = "SEVENTEEN_LETTERS"', "dicom.ae_title"),
        ('[flower]\nhost = "0.0.0.0"', "flower: serving on 0.0.0.0 needs a `certificate`"),
        ("[dicom", "is not TOML"),
        ('[dicom]\nhost = "pacs.example"', "needs a list of allowed `callers`"),
        ('[dicom]\nquiet_seconds = "15"', "dicom.quiet_seconds: Input should be a valid number"),
        ('[dicom]\ncallers = [{ ae_title = "CT1", host = "ct1" }]', "dicom.callers[1].host: Input should be an IP"),
        ('[dicom.tls]\nca = "ca.pem"', "dicom.tls.certificate: this key is required"),
        ('[dicom.tls]\nca = "ca.pem"\ncertificate = "own.pem"', "ca.pem: No such file"),
        ('[console]\ncertificate = ""', "console.certificate: the path is empty"),
        (PACS + 'tls = { ca = " " }', "destinations[1].tls.ca: the path is empty"),
        (PACS + 'test = "yes"', "destinations[1].test: Input should be a valid boolean"),
        (PACS + 'tls = { ca = "hilum.toml" }', "hilum.toml for TLS: expected a PEM certificate"),
        ("[storage]\nimages_days = -1", "storage.images_days: Input should be greater than or equal to 0"),
        ('broker_url = "localhost:6379"', "broker_url: expected a URL such as redis://"),
        ('broker_url = "redis://127.0.0.1/hilum"', "broker_url: expected a URL such as redis://host:port/0"),
        ('database_url = "sqlite://"', "database_url: expected a URL such as postgresql://"),
        ('database_url = "postgresql://hilum:secret/ledger"', "database_url: expected a URL"),
        ('[[rules]]\nname = "a"\nthen = "ignore"\nwhen = { colour = "*" }', "rules[1].when.colour: Input should be"),
        (PACS * 2, "a name of its own"),
        ('live = ["cardiomegally"]', "`live` names cardiomegally"),
    ],
)
def test_a_mistake_stops_start_up_with_one_line(tmp_path, text, cause):
    result = hilum("serve", "--config", written(tmp_path, text))
    assert (result.exit_code, result.stderr.count("\n")) == (2, 1)
    assert cause in result.stderr


def test_a_port_in_use_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = hilum("serve", "--config", written(tmp_path, f"[dicom]\nport = {port}"))
    assert (result.exit_code, result.stderr) == (
        2,
        f"hilum: cannot listen on 127.0.0.1:{port}: Address already in use\n",
    )


def test_a_directory_that_cannot_be_written_is_named(tmp_path):
    (tmp_path / "data").write_text("a file, in the folder's place")
    result = hilum("serve", "--config", written(tmp_path, ""))
    assert (result.exit_code, result.stderr) == (2, f"hilum: cannot write to {tmp_path / 'data'}: File exists\n")


def test_a_restored_spool_and_ledger_are_closed_to_others(tmp_path):
    config = read_config(written(tmp_path, ""))
    data_dir.prepare(config)
    private = [tmp_path / "data" / name for name in ("spool", "ledger.sqlite")]
    for path in private:
        path.chmod(0o755)
    data_dir.prepare(config)
    assert [path.stat().st_mode & 0o777 for path in private] == [0o700, 0o700]


def test_studies_before_the_first_start_is_empty_and_writes_nothing(tmp_path):
    assert hilum_json("studies", "--config", written(tmp_path, "")) == []
    assert not (tmp_path / "data").exists()


def test_the_environment_gives_the_urls_and_an_empty_variable_gives_none(tmp_path, monkeypatch):
    monkeypatch.setenv("HILUM_DATABASE_URL", url := "postgresql://hilum:QQ@127.0.0.1/hilum")
    monkeypatch.setenv("HILUM_BROKER_URL", "")
    config = read_config(written(tmp_path, 'database_url = "postgresql://"\nbroker_url = "redis://127.0.0.1"'))
    assert (config.database_url, config.broker_url) == (url, "redis://127.0.0.1")
    assert "QQ" not in repr(config)


@pytest.mark.parametrize("password", ["QQ@QQ", "1/QQ", "1#QQ", "1?QQ", "[QQ]", "QQ/"])
@pytest.mark.parametrize(("name", "scheme"), [("HILUM_DATABASE_URL", "postgresql"), ("HILUM_BROKER_URL", "redis")])
def test_a_password_that_breaks_its_url_is_not_quoted(tmp_path, monkeypatch, name, scheme, password):
    monkeypatch.setenv(name, f"{scheme}://hilum:{password}@127.0.0.1/0")
    result = hilum("studies", "--config", written(tmp_path, ""))
    assert f"{name}: expected a URL" in result.stderr
    assert "QQ" not in result.output


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["serve", "--role", "node", "--queue", "cxr"], "are for workers"),
        (["serve", "--role", "console", "--gpu", "0"], "are for workers"),
        (["serve", "--health", "localhost"], "expected a port, or HOST:PORT"),
        (["serve", "--role", "worker", "--queue", "cxr", "--gpu", "99"], "cannot use GPU 99"),
        (["flower"], "Flower needs `broker_url`"),
    ],
)
def test_a_role_that_cannot_be_run_says_why(tmp_path, arguments, cause):
    result = hilum(*arguments, "--config", written(tmp_path, ""))
    assert (result.exit_code, cause in result.stderr) == (2, True)


def keys(section, prefix=""):
    """With their defaults. Those of a caller, a rule and TLS have pages of their own."""
    for name, field in section.model_fields.items():
        if isinstance(field.default, Section):
            yield from keys(type(field.default), f"{name}.")
        elif name == "destinations":
            yield from keys(Destination, "destinations[].")
        else:
            yield prefix + name, field.default


def test_the_reference_has_every_key_with_its_default_and_examples_that_load(tmp_path):
    page = (Path(__file__).parents[2] / "docs" / "configuration.md").read_text()
    documented, real = (
        dict(re.findall(r"^\| `([\w.\[\]]+)` \| ?(.*?) \|", page.partition("\n## ")[0], re.M)),
        dict(keys(Config)),
    )
    assert documented.keys() == real.keys()
    plain = {key: default for key, default in real.items() if isinstance(default, str | int | float) and default != ""}
    assert {key: tomllib.loads(f"a = {documented[key].strip('`')}")["a"] for key in plain} == plain
    (path := tmp_path / "hilum.toml").write_text("".join(re.findall(r"```toml\n(.*?)```", page, re.DOTALL)))
    assert len(read_config(path).rules) == 2
