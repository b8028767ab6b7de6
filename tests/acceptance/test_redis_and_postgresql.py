"""The same job on a real Redis and a real PostgreSQL, with the node and the workers apart."""

import os
import re
import signal
import subprocess
import tempfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from redis import Redis

from dicom_node import broker
from dicom_node.findings import Pipeline
from dicom_node.janitor import Janitor
from hilum import data_dir
from hilum.config import read_config
from hilum.console import accounts
from hilum.console.app import create_app
from hilum.console.desk import Desk
from hilum.rig.programs import free_port, running
from tests.listeners import Worklist
from tests.peers import missing, program, wait_for
from tests.site import Pacs, Server, hilum, send
from tests.studies import small_ctpa, small_film


def redis(port):
    return running([program("redis-server"), "--bind", "127.0.0.1", "--port", str(port), "--save", ""], port)


@pytest.fixture
def database():
    """Its URL, and what runs it."""
    tools = max(Path("/usr/lib/postgresql").glob("*/bin/initdb"), default=None) or missing("PostgreSQL")
    port, owner = free_port(), {"user": "postgres", "cwd": "/"} if os.geteuid() == 0 else {}  # it refuses root

    @contextmanager
    def postgresql():
        # On SIGTERM it would wait for its clients.
        with running([tools.with_name("postgres"), *data, "-p", str(port), "-k", folder], port, signal.SIGINT, **owner):
            ready = [tools.with_name("pg_isready"), "-h", "127.0.0.1", "-p", str(port)]
            wait_for(lambda: subprocess.run(ready).returncode == 0)
            yield

    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        data = ["-D", f"{folder}/data"]
        subprocess.run([tools, *data, "-U", "hilum", "-A", "trust", "-E", "UTF8", "--no-sync"], check=True, **owner)
        yield f"postgresql://hilum@127.0.0.1:{port}/postgres", postgresql


def visit_the_console(desk):
    browser = create_app(desk).test_client()
    with desk.ledger.write() as session:
        token = accounts.issue(session, "reader", link=True)
    page = browser.get(f"/enter/{token}", follow_redirects=True).text
    form = {"proof": re.search(r'name="proof" value="(\w+)"', page)[1], "finding": "pneumonia", "verdict": "absent"}
    assert browser.post("/cases/1/review", data=form).status_code == 303
    for url in ("/?search=a", "/cases/2", "/operations", "/metrics", "/audit", "/audit.csv", "/labels.zip"):
        assert browser.get(url, buffered=True).status_code == 200


def test_a_node_and_workers_apart_report_each_study_once_through_outages_of_both(tmp_path, database):
    (database_url, postgresql), port, images = database, free_port(), [small_film(), *small_ctpa()]
    settings = {"broker_url": f"redis://127.0.0.1:{port}", "database_url": database_url}
    with Pacs() as pacs, Worklist() as ris, Server(tmp_path, pacs.settings, ris.settings, **settings) as server:

        def reported_once(source):
            return server.settled(source)[0]["status"] == "analysed" and len(pacs.holds(source)) == 1

        with postgresql():
            with redis(port):
                server.start("--role", "node")
                send(server.port, images)
                assert wait_for(lambda: server.entries(images[0]))[0]["status"] == "pending"
                server.start("--role", "worker")
                assert all(map(reported_once, images[:2]))
            send(server.port, [without_broker := small_film()])
            assert reported_once(without_broker)

        send(server.port, [without_either := small_film()])
        wait_for(lambda: re.search("intake failed.*Connection refused", server.log))

        with postgresql(), redis(port), Redis("127.0.0.1", port) as client:
            assert reported_once(without_either)
            assert broker.ring(broker.connect(settings["broker_url"], tmp_path), Pipeline.CXR)
            wait_for(lambda: not client.llen("cxr"))  # the worker is listening again
            assert hilum("resend", "--config", server.config, images[0].StudyInstanceUID).exit_code == 0
            server.settled(images[0])
            assert hilum("resend", "--config", server.config).stdout == "No case needs it.\n"
            assert len(pacs.holds(images[0])) == 2
            server.kill()
            config = read_config(server.config)
            assert any("TQ1|" in message for message in ris.received)
            visit_the_console(Desk(config, data_dir.open_ledger(config), config.chosen_bundles()))
            Janitor(*data_dir.prepare(config), config.storage, threading.Event()).sweep(time.time() + 10**9)
            assert server.entries(images[1]) == [*server.data.glob("*.sqlite"), *server.data.glob("spool/*/*")] == []
