"""A long ledger and a crowd of senders. Cost is counted, not timed."""

from sqlalchemy import event

from dicom_node.delivery.courier import Courier
from dicom_node.findings import Pipeline
from dicom_node.ledger import leases, outbox
from dicom_node.ledger.schema import Image
from hilum import data_dir
from hilum.config import read_config
from hilum.rig.samples import save
from tests.crowds import SENDERS, give_a_past, resident_mb, send_at_once
from tests.site import Pacs, Server
from tests.studies import small_ctpa, small_film
from tests.ward import Ward


def cost_of_a_day(folder, past):
    """The instructions that SQLite runs for everything that a serving hilum asks of it."""
    folder.mkdir()
    with Pacs() as pacs:
        ward, steps = Ward(folder, pacs.settings), []
        give_a_past(ward, past)
        event.listen(
            ward.ledger.engine, "checkout", lambda raw, *_: raw.set_progress_handler(lambda: steps.append(1), 1)
        )
        ward.intake.recover()
        ward.receive(small_film(), small_film(ViewPosition="LL"), *small_ctpa()[20:40])
        with ward.ledger.write() as session:
            leases.revoke(session)
            outbox.strand(session, ward.site.destinations)
            assert leases.owed_pipelines(session) == set(Pipeline)
            outbox.history(session, leases.lease_next(session, Pipeline.CTPA, "worker"), test=True)
        ward.work()
        Courier(ward.ledger, ward.spool, "HILUM", ward.site.destinations[0]).deliver()
        ward.sweep(days=1)
        assert len(pacs.received) == 2
    return len(steps)


def test_a_ledger_of_10_000_cases_costs_no_more_than_one_of_100(tmp_path):
    short, long = (cost_of_a_day(tmp_path / str(past), past) for past in (100, 10_000))
    assert 1000 < long < 1.1 * short


def test_twenty_senders_at_once_lose_nothing_and_leave_the_memory_flat(tmp_path):
    series, sizes = save(images := small_ctpa(), tmp_path / "series"), []
    with Server(tmp_path) as server:
        node = server.start("--role", "node")
        for _ in range(3):
            send_at_once(server, [series] * SENDERS)
            sizes.append(resident_mb(node))
        with data_dir.open_ledger(read_config(server.config)).read() as session:
            assert session.query(Image).count() == 3 * SENDERS * len(images)
    assert sizes[-1] < 1.2 * sizes[0]
