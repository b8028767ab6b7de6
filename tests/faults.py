"""Send studies to real processes while things break, then audit the PACS.

The seed fixes the studies and the faults, but not the moment at which each fault lands. For a long run:

    python -m tests.faults --studies 1000 --faults 100 [--networked]
"""

import json
import os
import random
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from pathlib import Path

import typer

from dicom_node.scp.messages import Status
from hilum import logs
from hilum.config import read_config
from hilum.rig.programs import listens
from hilum.studies import studies as ledger
from tests.peers import missing, wait_for
from tests.services import PostgreSQL, Redis
from tests.site import Pacs, Server, association
from tests.studies import small_ctpa, small_film

CT_SHARE = 0.05
DISK_BYTES = 2 << 30
SIGNS = {
    "refusals for want of space": "refused an object",
    "failed writes": "No space left|disk is full",
    "workers replaced": "worker ended",
    "failed deliveries": "will be tried again",
    "lost the broker": "Connection to broker lost",
    "lost the database": r"OperationalError \(.*[Cc]onnection",
}
OUTAGE_SECONDS = (1, 4)
LATEST_SECONDS = 20  # that a full disk waits, after its outage, for a scanner to meet it
REPLY_SECONDS = 2  # shorter than most hangs
KEPT_DAYS = 20 / 86_400  # so that the janitor works throughout


def as_root(*command):
    sudo = ["sudo"] if os.geteuid() and os.environ.get("CI") == "true" else []
    return subprocess.run([*sudo, *command]).returncode == 0


@contextmanager
def own_disk(folder):
    """A file system that can be filled without harm to anything else."""
    folder.mkdir()
    if not as_root("mount", "-t", "tmpfs", "-o", f"size={DISK_BYTES},uid={os.geteuid()}", "tmpfs", folder):
        missing("the right to mount a tmpfs")
    try:
        yield folder
    finally:
        as_root("umount", "--lazy", folder)


class Archive(Pacs):
    """Keeps what it says that it has stored, and what it stores without saying so."""

    def __init__(self):
        super().__init__()
        self.refusal, self.awake, self.stores = 0, threading.Event(), 0
        self.held = defaultdict(dict)  # by study, then by UID
        self.settings["reply_seconds"] = REPLY_SECONDS
        self.awake.set()

    def _store(self, event):
        if self.refusal:
            return self.refusal
        result = event.dataset
        result.pop("PixelData", None)
        self.held[result.StudyInstanceUID][result.SOPInstanceUID] = result
        self.stores += 1
        self.awake.wait()
        return 0


class Hospital:
    FAULTS = (
        "kill_node", "kill_worker", "kill_everything", "wipe_broker",
        "pacs_away", "pacs_refuses", "pacs_hangs", "fill_disk",
    )  # fmt: skip

    WORKERS = ("--role", "worker")

    def __init__(self, server, pacs, chance):
        self.server, self.pacs, self.chance = server, pacs, chance
        self.answers, self.shrinking = Counter(), threading.Lock()
        self.start()

    def start(self):
        """As a service manager would. The roles are apart, so that each can die alone."""
        self.workers = self.server.launch(*self.WORKERS)
        self.node = self.server.start("--role", "node")

    def tend(self):
        """A role that starts while the database is down exits, for its service manager to try again."""
        if self.workers.poll() == 2:
            self.workers = self.server.launch(*self.WORKERS)

    def send(self, images, abandoned):
        """As a scanner does: the whole study again, until every image has been acknowledged."""
        with self.shrinking:  # or on a busy machine, the study meant for a full disk could come before it
            pass
        while not abandoned.is_set():
            with suppress(RuntimeError), association(self.server.port, *images) as opened:  # it is not established
                for image in images:
                    self.answers[status := opened.send_c_store(image).get("Status")] += 1
                    if status != 0:
                        break
                else:
                    return
            time.sleep(0.3)

    def kill_node(self):
        self.node.kill()
        self.node.wait()
        self.node = self.server.start("--role", "node")

    def kill_worker(self):
        pipeline = self.chance.choice(["cxr", "ctpa"])

        def killed():
            self.tend()
            with suppress(IndexError, ProcessLookupError):  # it is still starting
                return os.getpgid(pid := self.server.worker_pid(pipeline)) == self.workers.pid and not os.kill(
                    pid, signal.SIGKILL
                )

        wait_for(killed, 600)

    def kill_everything(self):
        self.server.kill()
        wait_for(lambda: not listens(self.server.port))
        self.start()

    def wipe_broker(self):
        shutil.rmtree(self.server.data / "broker", ignore_errors=True)

    def pacs_away(self):
        self.pacs.__exit__()
        self.outage()
        self.pacs.__enter__()

    def pacs_refuses(self):
        self.pacs.refusal = self.chance.choice([0xA700, 0x0110, 0xC000])
        self.outage()
        self.pacs.refusal = 0

    def pacs_hangs(self):
        self.pacs.awake.clear()
        self.outage()
        self.pacs.awake.set()

    def fill_disk(self):
        """To the last block, and again whenever hilum frees one. Shrinking it first makes that quick."""
        disk, refusals = self.server.data, self.answers[Status.OUT_OF_RESOURCES]
        with self.shrinking:
            wait_for(lambda: as_root("mount", "-o", f"remount,size={shutil.disk_usage(disk).used + 2**20}", disk))
        with tempfile.TemporaryFile(dir=disk, buffering=0) as filler:
            until = time.monotonic() + self.chance.uniform(*OUTAGE_SECONDS)
            while time.monotonic() < until + LATEST_SECONDS * (self.answers[Status.OUT_OF_RESOURCES] == refusals):
                with suppress(OSError):
                    while filler.write(bytes(1 << 20)):
                        pass
                time.sleep(0.01)
        assert as_root("mount", "-o", f"remount,size={DISK_BYTES}", disk)

    def outage(self):
        time.sleep(self.chance.uniform(*OUTAGE_SECONDS))


class NetworkedHospital(Hospital):
    """On Redis and PostgreSQL, with two workers for the films."""

    FAULTS = (*Hospital.FAULTS, "redis_restarts", "postgresql_restarts")
    WORKERS = (*Hospital.WORKERS, "--queue", "cxr", "--queue", "cxr", "--queue", "ctpa")

    def __init__(self, server, pacs, chance, redis, postgresql):
        self.redis, self.postgresql = redis, postgresql
        super().__init__(server, pacs, chance)

    def wipe_broker(self):
        with self.redis.client() as client:
            client.flushall()

    def redis_restarts(self):
        with self.redis.crashed():
            self.outage()

    def postgresql_restarts(self):
        with self.postgresql.crashed():
            self.outage()


def run(folder, studies, faults, seed, kind=Hospital):
    """Returns the figures, of which `problems` must be empty."""
    chance, started, abandoned = random.Random(seed), time.monotonic(), threading.Event()
    kinds = [small_ctpa if number % round(1 / CT_SHARE) == 0 else lambda: [small_film()] for number in range(studies)]
    plan = [kind.FAULTS[number % len(kind.FAULTS)] for number in range(faults)]
    chance.shuffle(kinds), chance.shuffle(plan)
    with ExitStack() as stack:
        stack.enter_context(own_disk(folder / "data"))
        pacs, services, settings = stack.enter_context(Archive()), (), {"storage": {"images_days": KEPT_DAYS}}
        if kind is NetworkedHospital:
            services = redis, postgresql = stack.enter_context(Redis()), stack.enter_context(PostgreSQL())
            settings |= {"broker_url": redis.url, "database_url": postgresql.new_database()}
        server = stack.enter_context(Server(folder, pacs.settings, **settings))
        scanners = stack.enter_context(ThreadPoolExecutor(2))
        hospital, sending = kind(server, pacs, chance, *services), []

        def scan(make, delay=0):
            time.sleep(delay)
            hospital.send(images := make(), abandoned)
            return images[0].StudyInstanceUID

        def unreported():
            hospital.tend()
            return sum(not (sent.done() and sent.result() in pacs.held) for sent in sending)

        try:
            for number, fault in enumerate(plan):
                share = kinds[number * studies // faults : (number + 1) * studies // faults]
                sending += [scanners.submit(scan, make) for make in share[:-1]]
                time.sleep(chance.uniform(0, 0.1 * len(share)))
                # The last comes once the fault has begun, so that no fault meets an idle hilum.
                sending.append(scanners.submit(scan, share[-1], delay=0.5))
                getattr(hospital, fault)()
                # Faults overlap a little, but most must find the workers at work and not still starting.
                wait_for(lambda: unreported() <= len(share) / 2, 600)  # noqa: B023
            sent = [study.result(600) for study in sending]
            wait_for(lambda: hospital.tend() or server.idle(), 600)
        finally:
            abandoned.set()
        entries, log = ledger(read_config(server.config)), server.log
    results = [result for held in pacs.held.values() for result in held.values()]
    return {
        "studies": Counter(entry["pipeline"] for entry in entries),
        "faults": Counter(plan),
        "answers to C-STORE": {"none" if key is None else f"0x{key:04X}": n for key, n in hospital.answers.items()},
        "objects at the PACS": Counter(result.Modality for result in results),
        "sent again under the same UID": pacs.stores - len(results),
        "superseded reports": sum("PredecessorDocumentsSequence" in result for result in results),
        "studies whose images were deleted": sum(not entry["images_kept"] for entry in entries),
        "in the log": {name: len(re.findall(sign, log)) for name, sign in SIGNS.items()},
        "seconds": round(time.monotonic() - started),
        "problems": [*audit(sent, entries, pacs.held), *(["a traceback is in the log"] * ("Traceback" in log))],
    }


def audit(sent, entries, held):
    """Studies of one kind have the same pixels, so they must all have one answer."""
    by_study, answers = {entry["study_uid"]: entry for entry in entries}, {}
    if len(entries) != len(sent):
        yield f"the ledger has {len(entries)} cases for {len(sent)} studies"
    for study in sent:
        entry = by_study.get(study, {})
        reports = [result for result in held[study].values() if result.Modality == "SR"]
        answered = [report for report in reports if "not analysed" not in report.SeriesDescription]
        firsts = [report for report in reports if "PredecessorDocumentsSequence" not in report]
        if entry.get("status") != "analysed":
            yield f"{study} is {entry.get('status')}: {entry.get('reason')}"
        elif entry["findings"] != answers.setdefault(entry["pipeline"], entry["findings"]):
            yield f"{study} has other scores than its twins"
        elif entry["deliveries"]["pacs"] != {"owed": 0, "stored": len(held[study]), "refused": 0, "error": None}:
            yield f"{study} has {len(held[study])} objects at the PACS, and the ledger says {entry['deliveries']}"
        # A CT series that was cut off may have been reported as far as it went, and then corrected.
        elif (
            len(firsts) != 1
            or not answered
            or len({words(report) for report in reports}) < len(reports)
            or (entry["pipeline"] == "cxr" and len(reports) > 1)
        ):
            yield f"{study} has {len(reports)} reports, of which {len(firsts)} supersede none"


def words(report):
    said = (item.value for item in report.iterall() if item.keyword in ("TextValue", "NumericValue"))
    return tuple(str(value) for value in said if "supersedes" not in str(value).lower())


def main(studies: int = 1000, faults: int = 100, seed: int = 0, networked: bool = False):
    logs.configure()
    with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):  # the servers' log
        figures = run(Path(folder), studies, faults, seed, NetworkedHospital if networked else Hospital)
    print(json.dumps(figures, indent=2))
    raise typer.Exit(bool(figures["problems"]))


if __name__ == "__main__":
    typer.run(main)
