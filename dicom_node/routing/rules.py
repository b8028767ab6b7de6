"""The site's own rules, which come before hilum's reading of the text. They are patterns, and never code."""

import unicodedata
from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from dicom_node.headers import Header

if TYPE_CHECKING:  # pydantic is slow to import, and `hilum route` needs it only for a config
    from dicom_node.settings import Rule

type Rules = Sequence[Rule]


def first_match(rules: Rules, header: Header, outcomes: tuple[str, ...]) -> Rule | None:
    return next((rule for rule in rules if rule.then in outcomes and _matches(rule, header)), None)


def _matches(rule: Rule, header: Header) -> bool:
    return all(
        any(_fits(getattr(header, field), pattern) for pattern in patterns) for field, patterns in rule.when.items()
    )


def _fits(text: str, pattern: str) -> bool:
    """As in a DICOM query, only `*` and `?` are special: descriptions are full of brackets."""
    return fnmatchcase(_plain(text), _plain(pattern).replace("[", "[[]"))


def _plain(text: str) -> str:
    """What looks the same on a screen is the same: scanners double their spaces, and editors differ over accents."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
