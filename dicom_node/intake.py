"""Move acknowledged objects from the inbox into the ledger, in batches, while the senders carry on."""

import logging
import threading
import time
from collections import deque
from collections.abc import Callable
from pathlib import Path

from sqlalchemy import select

from dicom_node.arrivals import Arrivals
from dicom_node.completion import Arrival
from dicom_node.errors import BadObject, describe
from dicom_node.events import Closed, Event, Received, Stored
from dicom_node.headers import read_whole
from dicom_node.ledger import states
from dicom_node.ledger.database import Ledger, is_outage
from dicom_node.ledger.filing import Filed, file_images
from dicom_node.ledger.schema import Case
from dicom_node.settings import Site
from dicom_node.spool import Spool

log = logging.getLogger(__name__)
_TICK_SECONDS = 0.05
_SHORTEST_GATHERING, _LONGEST_GATHERING = 0.25, 1.0  # seconds
_SLICE_SECONDS = 0.01  # about the least that a worker spends on one
_LARGEST_BATCH = 900  # each image is a parameter of one query, and SQLite before 3.32 takes 999
_LAST_PROCESS = 0  # stands for the associations of an earlier run


class Intake:
    def __init__(self, ledger: Ledger, spool: Spool, site: Site, on_change: Callable[[], None]) -> None:
        self._ledger, self._spool, self._rules, self._on_change = ledger, spool, site.rules, on_change
        self._arrivals = Arrivals(site.dicom.quiet_seconds, site.dicom.idle_seconds)
        self._events: deque[Event] = deque()
        self._batch: list[Event] = []  # kept until it is in the ledger
        self._urgent, self._gathering = threading.Event(), _SHORTEST_GATHERING

    def notify(self, event: Event) -> None:
        """After a slice more are on their way, and a transaction costs far more than a row in it."""
        self._events.append(event)
        if not (isinstance(event, Stored) and event.image.planes):
            self._urgent.set()

    def recover(self) -> None:
        with self._ledger.read() as session:
            for case in session.scalars(select(Case.id).where(Case.arrival.in_(set(Arrival) - {Arrival.QUIET}))):
                self._arrivals.resume(case, time.monotonic())
        for path, name in self._spool.recover():
            if image := self._read(path, name):
                self.notify(Stored(image, _LAST_PROCESS))
        self.notify(Closed(_LAST_PROCESS, released=False))

    def turn(self) -> None:
        self._fill_batch()
        # With events still waiting, the time is that of the last one seen: no series is quiet for being behind.
        now = time.monotonic() if not (self._events and self._batch) else self._batch[-1].at
        if self._batch:
            self._file_batch()
        self._record_arrivals(now)

    def _fill_batch(self) -> None:
        if not self._urgent.wait(_TICK_SECONDS) and self._events:
            self._urgent.wait(self._gathering)
        self._urgent.clear()
        while self._events and len(self._batch) < _LARGEST_BATCH:
            self._batch.append(self._events.popleft())
        if self._events:
            self._urgent.set()
        # The next batch can gather for as long as this one will keep a worker busy.
        self._gathering = min(max(len(self._batch) * _SLICE_SECONDS, _SHORTEST_GATHERING), _LONGEST_GATHERING)

    def _file_batch(self) -> None:
        filed = self._file([event.image for event in self._batch if isinstance(event, Stored)])
        batch, self._batch = self._batch, []
        for event in batch:
            self._follow(event, filed)
        self._on_change()
        for name, entry in filed.items():
            self._spool.release(name, unwanted=entry.duplicate)

    def _file(self, images: list[Received]) -> dict[str, Filed]:
        """An image that cannot be filed must not hold up the rest. It stays in the inbox, for the next start."""
        if not images:
            return {}
        try:
            self._spool.keep([image.file for image in images])
            with self._ledger.write() as session:
                return file_images(session, images, self._rules)
        except Exception as error:
            if is_outage(error):
                raise
            if len(images) > 1:
                return self._file(images[: len(images) // 2]) | self._file(images[len(images) // 2 :])
            log.error("%s cannot be filed, and is left in %s: %s", images[0].file, self._spool.inbox, describe(error))
            return {}

    def _read(self, path: Path, name: str) -> Received | None:
        """A crash can leave an object that was being refused."""
        try:
            with path.open("rb") as file:
                return Received(name, *read_whole(file))
        except BadObject as error:
            log.error("%s is kept in %s: %s", name, self._spool.rejected, error)
            path.rename(self._spool.rejected / name)
            return None

    def _follow(self, event: Event, filed: dict[str, Filed]) -> None:
        if isinstance(event, Closed):
            self._arrivals.leave(event.association, event.at, event.released)
        elif (entry := filed.get(event.image.file)) and entry.case.arrival is not Arrival.QUIET:
            counted = entry.case.extent.frames == entry.case.header.expected_frames
            self._arrivals.image(entry.case.id, event.association, event.at, counted)
        else:
            self._arrivals.leave(event.association, event.at)

    def _record_arrivals(self, now: float) -> None:
        if changes := self._arrivals.changes(now):
            with self._ledger.write() as session:
                for case in session.scalars(select(Case).where(Case.id.in_(changes)).with_for_update()):
                    states.arrived(case, changes[case.id])
            self._arrivals.recorded(changes)
            self._on_change()
