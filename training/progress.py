"""Progress on standard error: a bar at a terminal, and otherwise a line now and then."""

import os
import sys
import time
from collections.abc import Iterable, Iterator

from rich.console import Console
from rich.progress import track

_LINE_SECONDS = 60


def progress[Item](items: Iterable[Item], label: str, total: int) -> Iterator[Item]:
    if os.environ.get("RANK", "0") != "0":
        yield from items
    elif sys.stderr.isatty():
        yield from track(items, label, total, console=Console(stderr=True), transient=True)
    else:
        said_at = 0.0
        for done, item in enumerate(items):
            if not done or time.monotonic() - said_at > _LINE_SECONDS:
                print(f"{label}: {done:,} of {total:,}", file=sys.stderr)
                said_at = time.monotonic()
            yield item
