"""One hospital, with every role a process of its own, on real Redis, PostgreSQL, Flower, Orthanc and Prometheus."""

import base64
import json
import os
import re
import signal
import threading
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from dicom_node.janitor import Janitor
from hilum import data_dir
from hilum.config import read_config
from hilum.console import accounts
from hilum.console.app import create_app
from hilum.console.desk import Desk
from hilum.rig.programs import free_port, running
from hilum.rig.samples import save
from tests.listeners import Worklist
from tests.peers import Orthanc, http, program, storescu, wait_for
from tests.services import PostgreSQL, Redis
from tests.site import Server, hilum, send
from tests.studies import small_ctpa, small_film

MONITORING = Path(__file__).parents[2] / "deploy" / "monitoring"
PATIENT = {"PatientName": "QQNAME", "PatientID": "QQID", "AccessionNumber": "QQ1"}
PASSWORD = "QQ correct horse"
ROLES = {
    "node": ["--role", "node"],
    "both": ["--role", "worker"],
    "films": ["--role", "worker", "--queue", "cxr"],
    "console": ["--role", "console"],
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Every role starts at once on an empty database, and then the day's studies come."""
    folder, ports = tmp_path_factory.mktemp("site"), {name: free_port() for name in (*ROLES, "pages", "flower")}
    with ExitStack() as stack:
        redis, postgresql, ris = (stack.enter_context(kind()) for kind in (Redis, PostgreSQL, Worklist))
        stack.enter_context((orthanc := Orthanc(folder)).running())
        environment = stack.enter_context(pytest.MonkeyPatch.context())
        environment.setenv("HILUM_BROKER_URL", redis.url)
        environment.setenv("HILUM_DATABASE_URL", postgresql.new_database())
        pacs = {"name": "pacs", "host": "127.0.0.1", "port": orthanc.port, "ae_title": "ORTHANC", "test": True}
        web = {"console": {"port": ports["pages"]}, "flower": {"port": ports["flower"]}}
        server = stack.enter_context(Server(folder, pacs, ris.settings, log_format="json", **web))
        processes = {name: server.launch(*role, "--health", str(ports[name])) for name, role in ROLES.items()}
        assert hilum("users", "add", "reader", "--config", server.config, typed=PASSWORD).exit_code == 0
        processes["flower"] = server.launch(command="flower")
        site = SimpleNamespace(folder=folder, ports=ports, server=server, processes=processes)
        site.redis, site.postgresql, site.orthanc, site.ris = redis, postgresql, orthanc, ris
        wait_for(lambda: readiness(site) == dict.fromkeys(ROLES, "ready"), 240)
        wait_for(lambda: len(flower(site, "/api/workers?status=true") or ()) == 3)
        site.films, site.ct = [small_film(**PATIENT) for _ in range(24)], small_ctpa(**PATIENT)
        assert storescu(server.port, "+sd", save([*site.films, *site.ct], folder / "sent")).returncode == 0
        wait_for(server.idle)
        yield site


def readiness(site):
    return {name: http(site.ports[name], "/readyz")[1].strip() for name in ROLES}


def signed_in(site, path, password=PASSWORD, method="GET"):
    credentials = base64.b64encode(f"reader:{password}".encode()).decode()
    return http(site.ports["flower"], path, method, {"Authorization": f"Basic {credentials}"})


def flower(site, path):
    status, text = signed_in(site, path)
    return json.loads(text) if status == 200 else None


def log(site):
    return [json.loads(line) for line in site.server.log.splitlines() if not line.startswith("Sign in to")]


def at_the_pacs(site, source):
    query = json.dumps({"Level": "Series", "Expand": True, "Query": {"StudyInstanceUID": source.StudyInstanceUID}})
    held = Counter()
    for series in site.orthanc.json("/tools/find", query):
        held[series["MainDicomTags"]["Modality"]] += len(series["Instances"])
    return held


def test_each_study_gets_its_report_and_heatmaps_at_orthanc_and_its_message_at_the_worklist(site):
    for source in (*site.films, site.ct[0]):
        assert site.server.entries(source)[0]["status"] == "analysed"
        assert at_the_pacs(site, source) == {"SR": 1, "OT": 3}
    assert sum("TQ1|" in message for message in site.ris.received) == 1
    assert not list(site.server.data.glob("ledger*"))


def test_two_workers_share_the_films_and_none_is_reported_twice(site):
    films = {site.server.entries(film)[0]["id"] for film in site.films}
    lines = [line for line in log(site) if line.get("case") in films]
    concluded = [line for line in lines if line["message"].endswith(": analysed")]
    assert sorted(line["case"] for line in concluded) == sorted(films)
    assert len({line["process"] for line in concluded}) == 2
    assert sum(line["message"].endswith("to pacs stored") for line in lines) == 4 * len(films)


def test_the_log_follows_a_study_from_process_to_process_by_its_case_number(site):
    case = site.server.entries(site.ct[0])[0]["id"]
    own = [line for line in log(site) if line.get("case") == case]
    sources = " ".join(line["source"].rpartition(".")[2] for line in own)
    assert re.fullmatch("(filing )+publishing( courier){5}", sources)  # a first slice may be filed before the rest
    assert len({line["process"] for line in own}) == 2


def test_flower_opens_only_to_a_user_and_changes_nothing(site):
    paths = ("/", "/tasks", "/api/tasks", "/metrics", "/static/js/flower.js", "/login", "/healthcheck")
    assert [http(site.ports["flower"], path)[0] for path in paths] == [401] * 6 + [200]
    assert signed_in(site, "/", password="a wrong password")[0] == 401
    worker = min(flower(site, "/api/workers?status=true"))
    assert signed_in(site, f"/api/worker/shutdown/{worker}", method="POST")[0] == 403


def test_flower_names_each_task_and_its_case_and_shows_no_patient_or_password(site):
    assert all(f">{queue}<" in signed_in(site, "/broker")[1] for queue in ("cxr", "ctpa"))
    wait_for(lambda: len(flower(site, "/api/workers?refresh=true")) == 3)
    tasks, workers = flower(site, "/api/tasks"), flower(site, "/api/workers")
    assert {task["name"] for task in tasks.values()} - {None} == {"hilum.analyse_cxr", "hilum.analyse_ctpa"}
    assert any(re.fullmatch(r"'case \d+'", task["result"] or "") for task in tasks.values())
    paths = ["/", "/tasks", "/broker", "/metrics", f"/task/{min(tasks)}", *(f"/worker/{name}" for name in workers)]
    statuses, pages = zip(*(signed_in(site, path) for path in paths), strict=True)
    assert set(statuses) == {200}
    assert not re.search(f"QQ|{site.ct[0].StudyInstanceUID}", f"{tasks}{workers}{pages}")


def test_prometheus_has_every_series_that_the_alerts_read(site):
    folder, port = MONITORING.copy(site.folder / "monitoring"), free_port()
    text = (settings := folder / "prometheus.yml").read_text().replace("15s", "1s")
    settings.write_text(text.replace(":8411", f":{site.ports['pages']}").replace(":8412", f":{site.ports['node']}"))
    wanted = set(re.findall(r"hilum_\w+", (folder / "alerts.yml").read_text()))

    def asked(path):
        status, answer = http(port, f"/api/v1/{path}")
        return json.loads(answer)["data"] if status == 200 else []

    command = [program("prometheus"), f"--config.file={settings}", f"--web.listen-address=127.0.0.1:{port}"]
    with running([*command, f"--storage.tsdb.path={folder}/series"], port):
        wait_for(lambda: wanted <= set(asked("label/__name__/values")))
        wait_for(lambda: {rule["health"] for rule in asked("rules")["groups"][0]["rules"]} == {"ok"})
        assert asked("alerts")["alerts"] == []


def test_work_goes_on_without_redis_and_images_are_taken_without_postgresql(site):
    server, (without_redis, without_either) = site.server, (small_film(**PATIENT) for _ in range(2))
    with site.redis.crashed():
        send(server.port, [without_redis])
        server.settled(without_redis)
        assert "hilum_broker_up 0.0" in http(site.ports["pages"], "/metrics")[1]
        with site.postgresql.crashed():
            send(server.port, [without_either])
            wait_for(lambda: "intake failed" in server.log)
            assert readiness(site) == dict.fromkeys(ROLES, "the ledger does not answer") | {"node": "ready"}
            assert {http(site.ports[name], "/healthz")[0] for name in ROLES} == {200}
            assert signed_in(site, "/")[0] == 503
    server.settled(without_either)
    assert [at_the_pacs(site, source)["SR"] for source in (without_redis, without_either)] == [1, 1]
    assert readiness(site) == dict.fromkeys(ROLES, "ready")

    def shown(source):
        wanted = f"'case {server.settled(source)[0]['id']}'"
        return wanted in {task["result"] for task in flower(site, "/api/tasks").values()}

    wait_for(lambda: len(flower(site, "/api/workers?refresh=true")) == 3)
    wait_for(lambda: send(server.port, [film := small_film()]) or shown(film))  # rung for, and not found by looking


def test_a_worker_whose_child_has_died_is_not_ready_until_it_is_replaced(site):
    ready = [line["process"] for line in log(site) if line["message"].startswith("cxr worker ready")]
    os.kill(next(pid for pid in ready if os.getpgid(pid) == site.processes["films"].pid), signal.SIGKILL)
    wait_for(lambda: http(site.ports["films"], "/readyz") == (503, "the cxr worker is starting\n"))
    wait_for(lambda: http(site.ports["films"], "/readyz")[0] == 200)


@pytest.mark.parametrize(("name", "check"), [("HILUM_DATABASE_URL", "ledger"), ("HILUM_BROKER_URL", "broker")])
def test_a_wrong_password_is_named_and_not_quoted(site, monkeypatch, name, check):
    monkeypatch.setattr("hilum.doctor._runtime", lambda *_: "left out, for speed")
    monkeypatch.setenv(name, os.environ[name].replace("word", "ward"))
    said = hilum("doctor", "--config", site.server.config).output
    assert re.search(f"FAIL  {check}: .*password", said)
    assert "QQ" not in said


def test_every_role_stops_cleanly_and_none_has_logged_a_patient_or_a_password(site):
    for process in site.processes.values():
        process.terminate()
    assert {name: process.wait(60) for name, process in site.processes.items()} == dict.fromkeys(site.processes, 0)
    assert "QQ" not in str(log(site))


def test_the_console_the_remedies_and_retention_work_on_postgresql(site):
    config = read_config(site.server.config)
    ledger, spool = data_dir.prepare(config)
    browser, film = create_app(Desk(config, ledger, config.chosen_bundles())).test_client(), site.films[0]
    with ledger.write() as session:
        token = accounts.issue(session, "reader", link=True)
    page, key = browser.get(f"/enter/{token}", follow_redirects=True).text, site.server.entries(film)[0]["id"]
    form = {"proof": re.search(r'name="proof" value="(\w+)"', page)[1], "finding": "pneumonia", "verdict": "absent"}
    assert browser.post(f"/cases/{key}/review", data=form).status_code == 303
    for url in ("/?search=a", f"/cases/{key}", "/operations", "/audit", "/audit.csv", "/labels.zip"):
        assert browser.get(url, buffered=True).status_code == 200
    assert hilum("resend", "--config", site.server.config).stdout == "No case needs it.\n"
    assert "4 queued for pacs" in hilum("resend", "--config", site.server.config, film.StudyInstanceUID).stdout
    Janitor(ledger, spool, config.storage, threading.Event()).sweep(time.time() + 10**9)
    assert [bool(site.server.entries(source)) for source in site.films[:2]] == [True, False]  # one is still owed
