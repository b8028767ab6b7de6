"""The units as systemd's own tools read them, and their commands against the confinement that the units ask for."""

import json
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from functools import cache

import pytest

from hilum.rig.programs import free_port, running
from tests.pages import ROOT, activated, replacing
from tests.peers import http, program, wait_for
from tests.site import hilum, send
from tests.studies import small_film

CONFINEMENT = (ROOT / "deploy/systemd/hilum-.service.d/confinement.conf").read_text()
ROLES = {"node": "8412", "console": "8413", "worker": "8414"}
PRIVATE = ("/dev/null", "/dev/shm/")  # which PrivateDevices leaves writable
IN_A_TRACE = (
    r"(?m)^\d+ +(\w+)\(",
    r"socket\((\w+)",
    r'openat\(\w+, "(/[^"]+)", O_(?:WR|RDWR)',
    r'mkdir\("(/[^"]+)".* = 0',
)


def setting(text, key):
    return re.search(rf"(?m)^{key}=(.*)", text)[1]


def analyze(*arguments):
    return subprocess.run([program("systemd-analyze"), *arguments], capture_output=True, text=True)


@pytest.fixture
def units(tmp_path):
    """Installed, with this environment for /opt/hilum."""
    folder = shutil.copytree(ROOT / "deploy/systemd", tmp_path / "system")
    for unit in folder.glob("*.service"):
        unit.write_text(replacing(unit.read_text(), {"/opt/hilum": sys.prefix}))
    return folder


@pytest.mark.parametrize("gpu", [False, True])
def test_systemd_finds_no_fault_and_little_exposure(units, gpu):
    if gpu:
        (units / "hilum-worker.service.d").mkdir()
        shutil.move(units / "gpu.conf", units / "hilum-worker.service.d")
    verdict = analyze("verify", *units.glob("*.service"))
    assert (verdict.returncode, [line for line in verdict.stderr.splitlines() if "hilum" in line]) == (0, [])
    for unit in units.glob("*.service"):
        rating = analyze("security", "--offline=true", "--threshold=20", unit)
        assert rating.returncode == 0, rating.stdout
        assert ("has no access to hardware" in rating.stdout) != (gpu and unit.stem == "hilum-worker")


@cache
def system_calls(group):
    names = [line.strip() for line in analyze("syscall-filter", group).stdout.splitlines()[1:] if "#" not in line]
    return {call for name in filter(None, names) for call in (system_calls(name) if name[0] == "@" else [name])}


def traced(command, log):
    """Only the calls of interest stop it: those that are forbidden, and those that open something."""
    unwatched = system_calls(setting(CONFINEMENT, "SystemCallFilter")) - {"socket", "openat", "mkdir"}
    watched = "trace=!" + ",".join(f"?{call}" for call in unwatched)
    return [program("strace"), "-DDf", "--seccomp-bpf", "-o", log, "-e", watched, *command]


def test_the_units_analyse_a_film_within_their_confinement(units, tmp_path, pacs):
    state, private, config = tmp_path / "state", tmp_path / "tmp", tmp_path / "hilum.toml"
    ports = {port: free_port() for port in ("11112", "8411", *ROLES.values())}
    hilum("init", "--config", config, "--data-dir", state)
    destination = "\n".join(f"{key} = {json.dumps(value)}" for key, value in pacs.settings.items())
    config.write_text(f"{replacing(config.read_text(), ports)}[[destinations]]\n{destination}")
    for folder in (state, private):
        folder.mkdir()
    options = {"cwd": state, "env": activated(HOME=str(state), TMPDIR=str(private), PYTHONDONTWRITEBYTECODE="1")}

    with ExitStack() as started:
        for role, health in ROLES.items():
            line = setting((units / f"hilum-{role}.service").read_text(), "ExecStart")
            command = shlex.split(replacing(line, ports | {"/etc/hilum": tmp_path}))
            started.enter_context(running(traced(command, tmp_path / f"{role}.trace"), ports[health], **options))
        wait_for(lambda: all(http(ports[health], "/readyz")[0] == 200 for health in ROLES.values()), 180)
        send(ports["11112"], [film := small_film()])
        wait_for(lambda: pacs.holds(film, "OT"))
        assert http(ports["8411"], "/sign-in")[0] == 200

    trace = "".join(path.read_text() for path in tmp_path.glob("*.trace"))
    calls, families, opened, made = (set(re.findall(pattern, trace)) for pattern in IN_A_TRACE)
    assert calls and families and opened and made
    assert calls - system_calls(setting(CONFINEMENT, "SystemCallFilter")) == set()
    assert families <= set(setting(CONFINEMENT, "RestrictAddressFamilies").split())
    assert {path for path in opened | made if not path.startswith((str(state), str(private), *PRIVATE))} == set()
