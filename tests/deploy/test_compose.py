"""compose.yaml as Compose reads it, and its services as plain processes."""

import json
import os
import re
import shutil
import ssl
import subprocess
from base64 import b64encode
from contextlib import ExitStack
from functools import partial
from urllib.error import HTTPError
from urllib.request import Request, urlopen

import psycopg
import pytest

from hilum.config import read_config
from hilum.rig.programs import LOOPBACK, free_port, running
from hilum.rig.samples import save
from tests.pages import ROOT, Page, activated, replacing
from tests.peers import needs, program, wait_for
from tests.services import PostgreSQL
from tests.studies import small_film

HILUMS = ("node", "worker-cxr", "worker-ctpa", "console", "flower")
USER = "reader", "a long password"


@pytest.fixture
def deploy(tmp_path):
    return shutil.copytree(ROOT / "deploy", tmp_path / "deploy", ignore=shutil.ignore_patterns(".env", "site"))


def prepare(deploy):
    needs("openssl")
    subprocess.run([deploy / "prepare"], check=True, capture_output=True)
    return deploy


def switch_on(deploy, variable):
    """As the page says."""
    [line] = (code for code in Page("docs/deploy.md").code() if code.startswith(f"{variable}="))
    with (deploy / ".env").open("a") as file:
        print(line, file=file)
    return deploy


def compose(deploy):
    command = [program("docker-compose"), "config", "--format", "json"]
    return subprocess.run(command, cwd=deploy, env={"PATH": os.defpath, "TZ": "UTC"}, capture_output=True, text=True)


def project(deploy):
    result = compose(deploy)
    assert (result.returncode, result.stderr) == (0, "")
    return json.loads(result.stdout)


def passwords(deploy):
    return dict(line.split("=") for line in (deploy / ".env").read_text().splitlines() if "PASSWORD=" in line)


@pytest.mark.parametrize("name", ["REDIS_PASSWORD", "POSTGRES_PASSWORD", "ORTHANC_PASSWORD"])
def test_no_password_has_a_default(deploy, name):
    (deploy / ".env").write_text(replacing((prepare(deploy) / ".env").read_text(), {passwords(deploy)[name]: ""}))
    result = compose(deploy)
    assert result.returncode != 0
    assert name in result.stderr and "run ./prepare" in result.stderr


def test_prepare_makes_secrets_of_the_sites_own_and_overwrites_nothing(deploy, tmp_path):
    other = prepare(shutil.copytree(deploy, tmp_path / "other"))
    assert len({*passwords(prepare(deploy)).values(), *passwords(other).values()}) == 6
    files = [deploy / ".env", *(deploy / "site" / "etc").iterdir()]
    for file in files:
        file.write_text("edited")
    prepare(deploy)
    assert [file.read_text() for file in files] == ["edited"] * 3
    assert [path.stat().st_mode & 0o777 for path in (deploy / "site", *files)] == [0o700, 0o600, 0o644, 0o644]


def test_little_is_published_and_every_service_is_confined(deploy):
    found = project(switch_on(prepare(deploy), "COMPOSE_PROFILES"))
    services = found["services"]
    published = {
        name: (port["host_ip"], port["target"]) for name in services for port in services[name].get("ports", ())
    }
    config = read_config(deploy / "site/etc/hilum.toml")
    ports = {"node": config.dicom.port, "console": config.console.port, "flower": config.flower.port, "orthanc": 8042}
    assert published == {name: (LOOPBACK, port) for name, port in ports.items()}
    for name, service in services.items():
        assert (service["read_only"], service["cap_drop"]) == (True, ["ALL"])
        assert all(found["networks"][network].get("internal") for network in service["networks"]) == (name not in ports)
    assert [name for name in services if not services[name].keys() & {"build", "user"}] == ["orthanc"]


def test_the_gpu_file_changes_only_the_workers(deploy):
    plain = project(prepare(deploy))["services"]
    services = project(switch_on(deploy, "COMPOSE_FILE"))["services"]
    assert {name for name in services if services[name] != plain[name]} == {"worker-cxr", "worker-ctpa"}
    assert "orthanc" not in services
    images = {(ROOT / services[name]["build"]["dockerfile"]).resolve(strict=True).name for name in HILUMS}
    assert images == {"Dockerfile", "Dockerfile.tensorrt"}


class Stack:
    """Each host name becomes loopback, each port a free one, and each mount a folder."""

    def __init__(self, deploy, database_port):
        self.services, self.folder = project(deploy)["services"], deploy
        self.ports = {port: free_port() for port in ("11112", "8411", "5555", "6379", "4242", "8042")}
        self.ports["5432"], self._health = database_port, {name: free_port() for name in self.services}

    def local(self, name, text):
        service = self.services[name]
        mounts = {mount["target"]: self.folder / mount["source"] for mount in service.get("volumes", ())}
        hosts = {f"{host}:{port}": f"{LOOPBACK}:{to}" for host in self.services for port, to in self.ports.items()}
        hosts |= {f'"{host}"': f'"{LOOPBACK}"' for host in (*self.services, "0.0.0.0")}
        return replacing(text, mounts | hosts | self.ports | {"8412": self._health[name]})

    def _process(self, name, words):
        variables = {key: self.local(name, value) for key, value in self.services[name].get("environment", {}).items()}
        return [self.local(name, word) for word in words], {"env": activated(**variables), "cwd": self.folder}

    def up(self, name, *entry, more=()):
        command, options = self._process(name, [*entry, *self.services[name]["command"], *more])
        own = self.services[name].get("ports", [{"target": 6379 if name == "redis" else 8412}])[0]["target"]
        return running(command, int(self.local(name, str(own))), **options)

    def execute(self, name, *words, typed=None):
        command, options = self._process(name, words)
        return subprocess.run(command, input=typed, capture_output=True, text=True, **options)

    def healthy(self, name):
        return self.execute(name, *self.services[name]["healthcheck"]["test"][1:]).returncode == 0

    def fetch(self, url, user=None, body=None):
        headers = {"Authorization": f"Basic {b64encode(':'.join(user).encode()).decode()}"} if user else {}
        trust = ssl.create_default_context(cafile=self.folder / "site/etc/https.pem")
        with urlopen(Request(replacing(url, self.ports), body, headers), context=trust) as answer:
            return answer.read().decode()


def test_its_services_take_a_film_from_orthanc_back_to_orthanc(deploy, tmp_path):
    config, admin = prepare(deploy) / "site/etc/hilum.toml", ("admin", passwords(deploy)["ORTHANC_PASSWORD"])
    [film] = save([small_film()], tmp_path / "film").iterdir()
    with PostgreSQL() as postgresql, ExitStack() as up:
        stack = Stack(switch_on(deploy, "COMPOSE_PROFILES"), postgresql.port)
        with psycopg.connect(postgresql.new_database(), autocommit=True) as database:  # as its image does at first
            given = stack.services["postgresql"]["environment"]
            database.execute("CREATE DATABASE {POSTGRES_USER}".format_map(given))
            database.execute("ALTER USER {POSTGRES_USER} PASSWORD '{POSTGRES_PASSWORD}'".format_map(given))
        config.write_text(stack.local("node", re.sub(r"(?m)^#(?! )", "", config.read_text())))
        (deploy / "orthanc.json").write_text(stack.local("orthanc", (deploy / "orthanc.json").read_text()))
        needs("redis-server")
        up.enter_context(stack.up("redis", more=["--bind", LOOPBACK]))
        up.enter_context(stack.up("orthanc", program("Orthanc")))
        started = [up.enter_context(stack.up(name, "hilum")) for name in HILUMS]
        for name in (*HILUMS, "postgresql"):
            wait_for(partial(stack.healthy, name))

        added = stack.execute(
            "console", "hilum", "users", "add", USER[0], "--config", "/etc/hilum/hilum.toml", typed=USER[1]
        )
        assert added.returncode == 0, added.stderr
        instance = json.loads(stack.fetch("http://127.0.0.1:8042/instances", admin, film.read_bytes()))["ID"]
        stack.fetch("http://127.0.0.1:8042/modalities/hilum/store", admin, instance.encode())
        wait_for(lambda: "hilum heatmap" in stack.fetch("http://127.0.0.1:8042/series?expand", admin))
        assert "Password" in stack.fetch("https://127.0.0.1:8411/")
        wait_for(lambda: "cxr" in stack.fetch("https://127.0.0.1:5555/api/tasks", USER))
        for closed in ("http://127.0.0.1:8042/series", "https://127.0.0.1:5555/"):
            with pytest.raises(HTTPError, match="401"):
                stack.fetch(closed)
        doctor = stack.execute("node", "hilum", "doctor", "--config", "/etc/hilum/hilum.toml")
        assert doctor.returncode == 0, doctor.stdout
    assert [one.process.returncode for one in started] == [0] * len(HILUMS)
    assert not any(deploy.glob("data/*.sqlite"))
