"""Which findings are live, and at what thresholds, by the config and the site's validations."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass

from sqlalchemy import select
from sqlalchemy.orm import Session

from dicom_node.ledger.oversight import Validation
from dicom_node.shadow import shortfall, why_in_shadow
from worker.bundle import Bundle


@dataclass(frozen=True)
class Standing:
    bundle: Bundle
    threshold: float
    shadow: str  # why, and what to do; empty for a finding that is live
    validated_at: float | None


def standings(session: Session | None, bundles: Iterable[Bundle], named: Collection[str]) -> dict[str, Standing]:
    """`named` are those that the config takes live. There is no session before the first start."""
    rows = session.scalars(select(Validation).order_by(Validation.id)) if session else ()
    latest = {(row.finding, row.version): row for row in rows}
    found = {}
    for bundle in bundles:
        for name, spec in bundle.manifest.findings.items():
            here = latest.get((name, bundle.version))
            shadow = why_in_shadow(name, spec.evidence, name in named, here.evidence if here else None)
            threshold = here.threshold if here and not shortfall(here.evidence) else spec.threshold
            found[name] = Standing(bundle, threshold, shadow, here.made_at if here else None)
    return found


def live(found: Mapping[str, Standing]) -> frozenset[str]:
    return frozenset(name for name, standing in found.items() if not standing.shadow)
