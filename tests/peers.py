"""Real programs that the tests talk to."""

import json
import os
import subprocess
import time
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import pytest

from hilum.rig.programs import NO_DELAY, free_port, running, system_program


def missing(what):
    if os.environ.get("CI") == "true":
        pytest.fail(f"{what} is missing, and CI must run every test")
    pytest.skip(f"needs {what}")


def needs(*programs):
    for program in programs:
        if not (system_program(program) or (Path(program).is_absolute() and Path(program).exists())):
            missing(program)


def program(name):
    needs(name)
    return system_program(name)


def wait_for(condition, seconds=90):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.1)
    return found


def http(port, path, method="GET", headers=None):
    """The status and the text, or None and nothing while the port is closed."""
    with closing(HTTPConnection("127.0.0.1", port, timeout=60)) as connection:
        try:
            connection.request(method, path, headers=headers or {})
        except ConnectionRefusedError:
            return None, ""
        return (answer := connection.getresponse()).status, answer.read().decode()


def storescu(port, *arguments):
    command = [program("storescu"), "-aec", "HILUM", "127.0.0.1", str(port), *map(str, arguments)]
    return subprocess.run(command, env=NO_DELAY, capture_output=True, text=True)


class Orthanc:
    def __init__(self, folder):
        self.port, self._http = free_port(), free_port()
        self._settings = folder / "orthanc.json"
        self._settings.write_text(
            json.dumps(
                {
                    "DicomAet": "ORTHANC",
                    "DicomPort": self.port,
                    "HttpPort": self._http,
                    "StorageDirectory": str(folder),
                    "AuthenticationEnabled": False,
                }
            )
        )

    def running(self):
        return running([program("Orthanc"), self._settings], self._http, env=NO_DELAY)

    def get(self, path, body=None):
        with closing(HTTPConnection("127.0.0.1", self._http)) as connection:
            connection.request("POST" if body else "GET", path, body)
            return connection.getresponse().read()

    def json(self, path, body=None):
        return json.loads(self.get(path, body))
