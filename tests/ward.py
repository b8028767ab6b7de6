"""The served path in one process, a step at a time, for faults that a real process cannot be made to have."""

import io
import threading
import time

from sqlalchemy import select, update

from dicom_node.delivery.courier import Courier
from dicom_node.events import Closed, Received, Stored
from dicom_node.findings import Pipeline
from dicom_node.headers import read_whole
from dicom_node.intake import Intake
from dicom_node.janitor import Janitor
from dicom_node.ledger.schema import Case, Delivery
from hilum import data_dir
from hilum.config import read_config
from tests.site import write_config
from worker.bundle import starter_bundles
from worker.jobs import not_analysed
from worker.publishing import Publisher
from worker.steps import Stepper


class Ward:
    def __init__(self, folder, *destinations, pipeline=Pipeline.CXR, **settings):
        settings["dicom"] = {"quiet_seconds": 1e-6} | settings.get("dicom", {})
        self.config = write_config(folder, destinations=list(destinations), **settings)
        self.site = read_config(self.config)
        self.ledger, self.spool = data_dir.prepare(self.site)
        self.bundles = [bundle for bundle in starter_bundles() if bundle.manifest.pipeline is pipeline]
        self.step = lambda job: not_analysed("a test")  # the ward is its own analyser
        self.intake = Intake(self.ledger, self.spool, self.site, lambda: None)
        publisher = Publisher(self.spool, self.bundles, self.site.live, self.site)
        self.stepper = Stepper(pipeline, "worker", self.ledger, self, publisher)

    def acknowledge(self, image):
        image.save_as(encoded := io.BytesIO(), enforce_file_format=True)
        incoming = self.spool.receive()
        incoming.write(encoded.getvalue())
        name, found = incoming.commit(read_whole)
        return Received(name, *found)

    def receive(self, *images):
        for image in images:
            self.intake.notify(Stored(self.acknowledge(image), 1))
        self.intake.notify(Closed(1, released=True))
        self.intake.turn()

    def work(self):
        while case := self.stepper.lease():
            self.stepper.work(case)

    def deliver(self, rounds=1, **changes):
        """Returns the pause that the courier asked for after each round."""
        courier = Courier(self.ledger, self.spool, "HILUM", self.site.destinations[0].model_copy(update=changes))
        return [(courier.deliver(), self.let_time_pass())[0] for _ in range(rounds)]

    def sweep(self, days):
        """As the janitor would, that much later. Returns the numbers of images and of results left."""
        Janitor(self.ledger, self.spool, self.site.storage, threading.Event()).sweep(time.time() + days * 86_400)
        return tuple(len(list(folder.iterdir())) for folder in (self.spool.images, self.spool.results))

    def let_time_pass(self):
        with self.ledger.write() as session:
            session.execute(update(Case).values(lease_until=0))
            session.execute(update(Delivery).values(due_at=0))

    def rows(self, table):
        with self.ledger.read() as session:
            return list(session.scalars(select(table)))
