"""The units as systemd's own tools read them, and their commands against the confinement that the units ask for."""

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


def test_the_units_analyse_a_film_within_their_confinement(units, tmp_path, pacs):
    state, private, config = tmp_path / "state", tmp_path / "tmp", tmp_path / "hilum.toml"
    ports = {port: free_port() for port in ("11112", "8411", *ROLES.values())}
    hilum("init", "--config", config, "--data-dir", state)
    destination = (
        f'[[destinations]]\nname = "pacs"\nhost = "127.0.0.1"\nport = {pacs.port}\nae_title = "PACS"\ntest = true'
    )
    config.write_text(replacing(config.read_text(), ports) + destination)
    for folder in (state, private):
        folder.mkdir()
    options = {"cwd": state, "env": activated(HOME=str(state), TMPDIR=str(private), PYTHONDONTWRITEBYTECODE="1")}
    # Only the calls of interest stop a traced process: those that are forbidden, and those that open something.
    allowed = system_calls(setting(CONFINEMENT, "SystemCallFilter"))
    unwatched = ",".join(f"?{call}" for call in allowed - {"socket", "openat", "mkdir"})

    with ExitStack() as started:
        for role, health in ROLES.items():
            line = setting((units / f"hilum-{role}.service").read_text(), "ExecStart")
            command = shlex.split(replacing(line, ports | {"/etc/hilum": tmp_path}))
            strace = [
                program("strace"),
                "-DDf",
                "--seccomp-bpf",
                "-o",
                tmp_path / f"{role}.trace",
                "-e",
                f"trace=!{unwatched}",
            ]
            started.enter_context(running([*strace, *command], ports[health], **options))
        wait_for(lambda: all(http(ports[health], "/readyz")[0] == 200 for health in ROLES.values()), 180)
        send(ports["11112"], [film := small_film()])
        wait_for(lambda: pacs.holds(film, "OT"))
        assert http(ports["8411"], "/sign-in")[0] == 200

    trace = "".join(path.read_text() for path in tmp_path.glob("*.trace"))
    assert set(re.findall(r"(?m)^\d+ +(\w+)\(", trace)) <= allowed
    assert (
        {"AF_INET"}
        <= set(re.findall(r"socket\((\w+)", trace))
        <= set(setting(CONFINEMENT, "RestrictAddressFamilies").split())
    )
    written = re.findall(r'openat\(\w+, "(/[^"]+)", O_(?:WRONLY|RDWR)', trace) + re.findall(
        r'mkdir\("(/[^"]+)".* = 0', trace
    )
    assert written
    assert {path for path in written if not path.startswith((str(state), str(private), *PRIVATE))} == set()
