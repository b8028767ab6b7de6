"""`hilum doctor`: check what `serve` depends on, changing nothing, and say what to do about each failure."""

import time
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from dicom_node import broker, tls
from dicom_node.delivery.receipt import Unreachable
from dicom_node.delivery.senders import sender_for
from dicom_node.errors import CannotStart, describe
from dicom_node.findings import Pipeline
from dicom_node.ledger import leases, remedies
from dicom_node.node import naming_the_port
from dicom_node.scp.server import try_port
from dicom_node.settings import Destination
from hilum import data_dir, web
from hilum.config import Config, read_config
from worker.bundle import choose_bundles
from worker.standing import standings

_STALLED_SECONDS = 300
_Check = tuple[str, Callable[[], str], str]  # its name; what it found, unless it raises; what to do if it does


def examine(path: Path) -> bool:
    """Prints a line for each check, and returns whether all passed."""
    if not _passes("config", partial(_config, path), "Correct the file; see docs/configuration.md."):
        return False
    return all([_passes(*check) for check in _checks(read_config(path))])  # noqa: C419 - every check is run


def _passes(name: str, check: Callable[[], str], remedy: str) -> bool:
    try:
        print(f"ok    {name}: {check()}", flush=True)
    except Exception as error:  # noqa: BLE001 - the check's boundary
        cause = error if isinstance(error, CannotStart | Unreachable) else describe(error)
        print(f"FAIL  {name}: {cause}\n      {remedy}", flush=True)
        return False
    return True


def _checks(config: Config) -> Iterator[_Check]:
    for name, check, remedy in (
        ("directory", _directory, "Make `data_dir` a folder that hilum's user owns. `serve` closes it to others."),
        ("disk", _disk, "Free some space, or shorten `storage.images_days`."),
        ("port", _port, "Stop the program that has the port, or correct the [dicom] section."),
        ("console", _console, "Stop the program that has the port, or correct the [console] section."),
        ("ledger", _ledger, "Start the database, check `database_url`, or restore the ledger from a backup."),
        ("queue", _queue, "Start `hilum serve`, or more workers; if they are running, read their log."),
        ("results", _results, "See why in `hilum studies`, mend that, and run `hilum resend`."),
        ("broker", _broker, "Start Redis, or check `broker_url`."),
        ("bundles", _bundles, "Correct `bundles` or `live`, or install the bundle again."),
    ):
        yield name, partial(check, config), remedy
    for pipeline in Pipeline:
        yield f"{pipeline} runtime", partial(_runtime, config, pipeline), "Check `runtime`; see docs/runtimes.md."
    for to in config.destinations:
        remedy = f"Check that it is up at {to.host}:{to.port} and allows {config.dicom.ae_title} to call"
        yield f"destination {to.name}", partial(_echo, config, to), f"{remedy}, and that both ends agree on TLS."


def _config(path: Path) -> str:
    return f"{path}, with {len(read_config(path).destinations)} destination(s)"


def _directory(config: Config) -> str:
    data_dir.check_writable(config)
    if exposed := data_dir.exposed(config):
        raise CannotStart(f"other users can reach {', '.join(map(str, exposed))}")
    return f"{config.data_dir} {'is writable' if config.data_dir.exists() else 'can be made'}"


def _disk(config: Config) -> str:
    spare = data_dir.spare_bytes(config)
    if spare <= 0:
        raise CannotStart(f"it is {-spare / 1e6:,.0f} MB into its reserve, so images are refused")
    return f"{spare / 1e9:,.1f} GB left for images"


def _port(config: Config) -> str:
    listener = config.dicom
    if listener.tls:
        tls.context(listener.tls, server=True)
    if data_dir.has_node(config):
        return "a hilum node is running on this data directory"
    with naming_the_port(listener):
        try_port(listener)
    return f"{listener.host}:{listener.port} is free"


def _console(config: Config) -> str:
    if data_dir.has_node(config):
        return f"it is set to {config.console.url}"
    web.listen("the console", config.console, None).stop()
    return f"{config.console.url} is free"


def _ledger(config: Config) -> str:
    with data_dir.existing_ledger(config) as ledger:
        if not ledger:
            return "it will be made at the first start"
        ledger.check()
        return f"{ledger.engine.dialect.name}, in order"


def _queue(config: Config) -> str:
    if count := data_dir.unfiled(config, _STALLED_SECONDS):
        raise CannotStart(f"{count} acknowledged images are still in spool/inbox; the node files them when it starts")
    with data_dir.existing_ledger(config) as ledger:
        if not ledger:
            return "empty"
        with ledger.read() as session:
            count, since = leases.backlog(session)
    if since and (waited := time.time() - since) > _STALLED_SECONDS:
        raise CannotStart(f"{count} waiting for a worker, the longest for {waited / 60:.0f} minutes")
    return f"{count} waiting"


def _results(config: Config) -> str:
    with data_dir.existing_ledger(config) as ledger:
        if ledger:
            with ledger.read() as session:
                if cases := remedies.refused(session, config.destinations):
                    raise CannotStart(f"refused for good, in {len(cases)} cases; the latest is case {cases[-1]}")
    return "none refused"


def _broker(config: Config) -> str:
    if not config.broker_url:
        return "embedded"
    broker.check(data_dir.open_broker(config))
    return "it answers"


def _bundles(config: Config) -> str:
    bundles = config.chosen_bundles()
    for bundle in bundles:
        for name in bundle.manifest.checksums:
            bundle.verified(name)
    with data_dir.existing_ledger(config) as ledger, ledger.read() if ledger else nullcontext() as session:
        found = standings(session, bundles, config.live)
    return ", ".join(f"{finding} ({'in shadow' if one.shadow else 'live'})" for finding, one in found.items())


def _runtime(config: Config, pipeline: Pipeline) -> str:
    from worker.analysers import load_analyser  # slow to import

    bundles = load_analyser(pipeline, choose_bundles(config.bundles), config.runtime).bundles
    return f"known answers are right for {', '.join(bundle.manifest.name for bundle in bundles)}"


def _echo(config: Config, to: Destination) -> str:
    sender_for(config.dicom.ae_title, to).echo()
    return f"it {'answers C-ECHO' if to.kind == 'dicom' else 'takes a connection'}{' over TLS' if to.tls else ''}"
