"""What one study costs on Redis and PostgreSQL, for docs/scaling.md:

python -m tests.costs cxr 60
python -m tests.costs ctpa 4
"""

import json
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

import typer
from sqlalchemy import func, select, text, update

from dicom_node.findings import Pipeline
from dicom_node.janitor import Janitor
from dicom_node.ledger.retention import DAY_SECONDS
from dicom_node.ledger.schema import Base, Delivery, DeliveryState
from hilum import data_dir
from hilum.bench import inputs
from hilum.config import read_config
from hilum.rig.programs import NO_DELAY, free_port, running
from hilum.rig.samples import save
from tests.peers import program, storescu, wait_for
from tests.services import PostgreSQL, Redis
from tests.site import Server

SLICES = 300


def family(pid):
    """With every process under it."""
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(one for child in children for one in family(child))]


def core_seconds(pid):
    ticks = 0
    for one in family(pid):
        with suppress(FileNotFoundError):
            ticks += sum(map(int, Path(f"/proc/{one}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / 100


def peak_mb(pid):
    peaks = (Path(f"/proc/{one}/status").read_text().partition("VmHWM:")[2].split()[0] for one in family(pid))
    return sum(map(int, peaks)) // 1000


def ledger_bytes(ledger):
    """Tables and indexes, without the dead rows that autovacuum would reuse."""
    with ledger.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.execute(text(f"VACUUM FULL {', '.join(Base.metadata.tables)}"))
        return sum(connection.scalar(select(func.pg_total_relation_size(name))) for name in Base.metadata.tables)


def main(pipeline: Pipeline, studies: int):
    with ExitStack() as stack:
        folder, port = Path(stack.enter_context(tempfile.TemporaryDirectory())), free_port()
        redis, postgresql = stack.enter_context(Redis()), stack.enter_context(PostgreSQL())
        stack.enter_context(running([program("storescp"), "--ignore", str(port)], port, env=NO_DELAY))
        pacs = {"name": "pacs", "host": "127.0.0.1", "port": port, "ae_title": "PACS", "test": True}
        server = Server(folder, pacs, broker_url=redis.url, database_url=postgresql.new_database())
        stack.callback(server.kill)
        ledger, spool = data_dir.prepare(config := read_config(server.config))
        worker = server.launch("--role", "worker", "--queue", pipeline)
        processes = {"node": server.start("--role", "node"), "worker": worker, "PostgreSQL": postgresql.process}
        images = list(inputs.phantom(SLICES)) if pipeline is Pipeline.CTPA else [inputs.full_size_film()]
        sent = [save(inputs.as_new_study(images), folder / str(number)) for number in range(studies)]
        wait_for(lambda: "worker ready" in server.log)

        def stored():
            return server.log.count("to pacs stored")

        def spent():
            seconds = {f"{name}, core seconds": core_seconds(process.pid) for name, process in processes.items()}
            return Counter(seconds | {"seconds": time.perf_counter()})

        empty, before = ledger_bytes(ledger), spent()
        storescu(server.port, "+sd", *sent).check_returncode()
        wait_for(lambda: server.log.count(": analysed") == studies and server.idle(), 3600)
        cost, objects = spent() - before, stored()
        for part in (spool.images, spool.results):
            cost[f"{part.name}, MB"] = sum(path.stat().st_blocks for path in part.iterdir()) * 512 / 1e6
        cost["objects"], cost["ledger with the images, kB"] = objects, (ledger_bytes(ledger) - empty) / 1e3

        with ledger.write() as session:
            session.execute(update(Delivery).values(state=DeliveryState.OWED, due_at=0))
        wait_for(lambda: stored() > objects)
        first, started = stored(), time.perf_counter()
        wait_for(lambda: stored() == 2 * objects)
        whole = {"objects delivered a second": round((2 * objects - first) / (time.perf_counter() - started))}
        whole |= {f"{name}, MB": peak_mb(processes[name].pid) for name in ("node", "worker")}

        Janitor(ledger, spool, config.storage, threading.Event()).sweep(time.time() + 30 * DAY_SECONDS)
        cost["ledger afterwards, kB"] = (ledger_bytes(ledger) - empty) / 1e3
    print(json.dumps({"a study": {name: round(total / studies, 3) for name, total in cost.items()}} | whole, indent=2))


if __name__ == "__main__":
    typer.run(main)
