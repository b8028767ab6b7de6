"""A small hospital: hilum as a real process, a scanner, and a PACS that can be made to misbehave."""

import json
import os
import re
import signal
import subprocess
import threading
from contextlib import contextmanager, suppress

from pynetdicom import AE, AllStoragePresentationContexts, evt
from pynetdicom.sop_class import Verification
from typer.testing import CliRunner

from dicom_node.delivery.c_store import SENDER_HANDLERS, no_delay
from dicom_node.scp.server import Scp
from dicom_node.settings import Listener
from dicom_node.spool import Spool
from hilum.cli import app
from hilum.config import read_config
from hilum.rig.programs import free_port, listens
from hilum.rig.server import HILUM, settled
from hilum.studies import studies
from tests.peers import wait_for


def hilum(*arguments, typed=None):
    return CliRunner().invoke(app, list(map(str, arguments)), input=typed, catch_exceptions=False)


def hilum_json(*arguments):
    result = hilum(*arguments, "--json")
    assert result.exit_code == 0, result.stderr
    return json.loads(result.stdout)


class Pacs:
    def __init__(self, name="pacs", test=True, contexts=AllStoragePresentationContexts):
        self.port, self.received, self.answers = free_port(), [], []
        self.settings = {"name": name, "host": "127.0.0.1", "port": self.port, "ae_title": "PACS", "test": test}
        self._entity = AE("PACS")
        self._entity.supported_contexts, self._entity.maximum_pdu_size = contexts, 0
        self._entity.add_supported_context(Verification)

    def __enter__(self):
        handlers = [(evt.EVT_C_STORE, self._store), (evt.EVT_CONN_OPEN, no_delay)]
        self._entity.start_server(("127.0.0.1", self.port), False, evt_handlers=handlers)
        return self

    def __exit__(self, *_):
        self._entity.shutdown()

    def _store(self, event):
        event.dataset.file_meta = event.file_meta
        self.received.append(event.dataset)
        answer = self.answers.pop(0) if self.answers else 0
        return answer(event) if callable(answer) else answer

    def holds(self, source, modality="SR"):
        return [
            dataset
            for dataset in self.received
            if (dataset.StudyInstanceUID, dataset.Modality) == (source.StudyInstanceUID, modality)
        ]


@contextmanager
def association(port, *images, title="CT1"):
    entity = AE(title)
    for context in {(image.SOPClassUID, image.file_meta.TransferSyntaxUID) for image in images}:
        entity.add_requested_context(*context)
    opened = entity.associate("127.0.0.1", port, evt_handlers=SENDER_HANDLERS)
    yield opened
    opened.release()


def send(port, images):
    with association(port, *images) as opened:
        assert [opened.send_c_store(image).Status for image in images] == [0] * len(images)


@contextmanager
def listening(folder, reserve_mb=None, **settings):
    spool, events = Spool(folder / "spool", reserve_mb), []
    with Scp(Listener(port=free_port(), **settings), spool, events.append) as scp:
        scp.server_activate()
        threading.Thread(target=scp.serve_forever, args=(0.01,), daemon=True).start()
        scp.port, scp.spool, scp.events = scp.server_address[1], spool, events
        yield scp
        scp.shutdown()


def echoes(port, title="CT1"):
    entity = AE(title)
    entity.add_requested_context(Verification)
    opened = entity.associate("127.0.0.1", port)
    answered = opened.is_established and opened.send_c_echo().Status == 0
    opened.release()
    return answered


class Server:
    def __init__(self, folder, *destinations, quiet_seconds=3, **settings):
        self.port, self.data = free_port(), settings.get("data_dir", folder / "data")
        self._log, self._processes = folder / "log", []
        dicom = {"port": self.port, "quiet_seconds": quiet_seconds}
        settings.setdefault("console", {"port": free_port()})
        self.config = write_config(folder, dicom=dicom, destinations=list(destinations), **settings)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        print(self.log)

    def launch(self, *arguments, under=(), command="serve"):
        with self._log.open("a") as log:
            line = [*under, *HILUM, command, "--config", self.config, *arguments]
            process = subprocess.Popen(line, stdout=log, stderr=log, start_new_session=True)
        self._processes.append(process)
        return process

    def start(self, *arguments, under=()):
        process = self.launch(*arguments, under=under)
        wait_for(lambda: process.poll() is not None or listens(self.port))
        assert process.poll() is None, self.log
        return process

    def kill(self):
        for process in self._processes:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()
        self._processes.clear()

    @property
    def log(self):
        return self._log.read_text()

    def worker_pid(self, pipeline):
        return int(re.findall(rf"{pipeline} worker ready, as process (\d+)", self.log)[-1])

    def entries(self, source):
        return [entry for entry in studies(read_config(self.config)) if entry["study_uid"] == source.StudyInstanceUID]

    def idle(self):
        return settled(read_config(self.config))

    def settled(self, source):
        return wait_for(lambda: settled(read_config(self.config), source.StudyInstanceUID) and self.entries(source))


def _toml(settings):
    return [f"{key} = {_inline(value)}" for key, value in settings.items()]


def _inline(value):
    if isinstance(value, dict):
        return "{" + ", ".join(_toml(value)) + "}"
    return f"[{', '.join(map(_inline, value))}]" if isinstance(value, list) else json.dumps(value, default=str)


def write_config(folder, **settings):
    (path := folder / "hilum.toml").write_text("\n".join(_toml({"data_dir": "data", **settings})))
    return path
