"""`hilum resend` and `hilum reanalyze`. They change only the ledger, and a running `serve` does the rest."""

from collections.abc import Callable, Sequence
from functools import partial

from sqlalchemy.orm import Session

from dicom_node.errors import CannotStart
from dicom_node.ledger import audit, remedies
from hilum import data_dir
from hilum.config import Config
from worker.standing import live, standings


def resend(config: Config, names: Sequence[str], to: str | None) -> None:
    destinations = [destination for destination in config.destinations if to in (None, destination.name)]
    if not destinations:
        raise CannotStart(f"the config has no destination{f' named {to}' if to else 's'}")
    results, bundles = data_dir.folders(config).results, config.chosen_bundles()

    def remedy(session: Session, key: int) -> str:
        shown = live(standings(session, bundles, config.live))
        return remedies.resend(session, key, destinations, results, shown, whole=bool(names))

    _apply(config, audit.RESENT, names, partial(remedies.refused, destinations=destinations), remedy)


def reanalyze(config: Config, names: Sequence[str]) -> None:
    _apply(config, "asked to reanalyse", names, remedies.not_analysed, partial(remedies.reanalyse, rules=config.rules))


def _apply(
    config: Config,
    action: str,
    names: Sequence[str],
    by_default: Callable[[Session], list[int]],
    remedy: Callable[[Session, int], str],
) -> None:
    with data_dir.existing_ledger(config) as ledger:
        if not ledger:
            raise CannotStart(f"there is no ledger yet in {config.data_dir}")
        with ledger.read() as session:
            keys = [key for name in names for key in _cases(session, name)] or by_default(session)
        for key in dict.fromkeys(keys):
            with ledger.write() as session:
                told = remedy(session, key)
                audit.record(session, audit.at_the_shell(), action, key, told)
            print(f"case {key}: {told}")
        if not keys:
            print("No case needs it.")


def _cases(session: Session, name: str) -> list[int]:
    if not (keys := remedies.named(session, name)):
        raise CannotStart(f"the ledger has no case or study {name}; `hilum studies` lists them")
    return keys
