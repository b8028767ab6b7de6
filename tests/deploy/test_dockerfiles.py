"""No image is built here. This is what can be known from the files."""

import json
import re
import subprocess
import tomllib

import pytest
from dockerfile_parse import DockerfileParser

from tests.pages import ROOT
from tests.peers import program
from tests.site import hilum

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())


@pytest.fixture(params=["Dockerfile", "Dockerfile.tensorrt"])
def instructions(request):
    with (ROOT / "deploy" / request.param).open("rb") as file:
        steps = DockerfileParser(fileobj=file).structure
    return lambda kind: [step["value"] for step in steps if step["instruction"] == kind]


def shellcheck(*arguments, script=None):
    return subprocess.run([program("shellcheck"), *arguments], input=script, capture_output=True, text=True)


def test_the_shell_in_an_image_is_sound(instructions):
    result = shellcheck("--shell=sh", "-", script=re.sub(r"--mount=\S+", "", "\n".join(instructions("RUN"))))
    assert result.returncode == 0, result.stdout


def test_the_scripts_are_sound():
    result = shellcheck(ROOT / "deploy/prepare", ROOT / ".ci/run", ROOT / ".ci/packages")
    assert result.returncode == 0, result.stdout


def test_both_images_run_as_one_user_who_is_not_root(instructions):
    assert instructions("USER") == ["10001:10001"]
    assert "useradd --uid 10001 --user-group" in instructions("RUN")[-1]


def test_an_image_installs_this_source_at_the_locked_versions(instructions):
    extras = re.search(r'--constraint /src/constraints.txt "/src\[(.+)\]"$', instructions("RUN")[0])[1]
    assert set(extras.split(",")) <= set(PROJECT["project"]["optional-dependencies"])


def test_an_image_runs_the_tested_python_on_the_system_that_compiled_for_it(instructions):
    python = re.escape((ROOT / ".python-version").read_text().strip())
    assert re.fullmatch(rf"python:{python}-(\w+) AS build python:{python}-slim-\1", " ".join(instructions("FROM")))


def test_its_default_command_gets_as_far_as_the_config(instructions, tmp_path):
    [[entry]], [arguments] = (map(json.loads, instructions(kind)) for kind in ("ENTRYPOINT", "CMD"))
    assert entry in PROJECT["project"]["scripts"]
    assert "cannot read" in hilum(*(word.replace("/etc/hilum", str(tmp_path)) for word in arguments)).stderr


def test_the_build_context_is_what_the_wheel_needs_and_no_more():
    everything, *rules = (line for line in (ROOT / ".dockerignore").read_text().splitlines() if line[0] != "#")
    wheel = PROJECT["tool"]["hatch"]["build"]["targets"]["wheel"]
    needed = {*wheel["packages"], *wheel["force-include"], "LICENSE", "README.md", "constraints.txt", "pyproject.toml"}
    assert (everything, {rule[1:] for rule in rules if rule[0] == "!"}) == ("*", needed)
