"""constraints.txt"""

import tomllib

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from tests.pages import ROOT

LINES = [line for line in (ROOT / "constraints.txt").read_text().splitlines() if not line.startswith("#")]
PINS = {pin.name: pin for pin in map(Requirement, LINES)}  # an option or a path would not parse


def test_it_holds_exact_versions_and_names_no_place():
    assert all([part.operator for part in pin.specifier] == ["=="] for pin in PINS.values())
    assert not any(sign in line for line in LINES for sign in "/+@")


def test_it_is_in_line_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    wanted = [
        *project["dependencies"],
        *(line for extra in project["optional-dependencies"].values() for line in extra),
    ]
    for requirement in map(Requirement, wanted):
        if (name := canonicalize_name(requirement.name)) != "hilum":
            assert name in PINS, f"{name} is not locked; run `make lock`"
            assert next(iter(PINS[name].specifier)).version in requirement.specifier, "run `make lock`"
