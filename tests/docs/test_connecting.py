"""The Orthanc example of docs/connecting.md, run from the page's own text on free ports."""

import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path
from shutil import make_archive

from hilum.rig.programs import free_port, running
from hilum.rig.samples import save
from tests.pages import Page, activated, replacing
from tests.peers import needs, wait_for
from tests.studies import small_ctpa, small_film


def test_orthanc_forwards_a_film_and_a_ctpa_and_files_their_results(tmp_path):
    needs("/usr/sbin/Orthanc", "curl")
    page, ports = Page("docs/connecting.md"), {port: free_port() for port in ("11112", "8411", "4242", "8042")}
    there = {"cwd": tmp_path, "env": activated()}

    def shell(script):
        return subprocess.run(["sh", "-ec", script], capture_output=True, text=True, **there)

    for block in page.blocks("toml") + page.blocks("json") + page.blocks("lua"):
        (tmp_path / block.split()[1]).write_text(replacing(block, ports))
    start, give, ask = (replacing(block, ports) for block in page.blocks("sh"))
    [film] = save([small_film()], tmp_path / "film").iterdir()
    zipped = Path(make_archive(tmp_path / "ctpa", "zip", save(small_ctpa(), tmp_path / "ctpa")))

    with ExitStack() as servers:
        for line, port in zip(start.splitlines(), (ports["8042"], ports["11112"]), strict=True):
            servers.enter_context(running(shlex.split(line), port, **there))
        for study in (film, zipped):
            study.replace(tmp_path / "study")
            assert shell(give).returncode == 0
        wait_for(lambda: len(re.findall('"hilum (report|heatmap):', shell(ask.splitlines()[0]).stdout)) == 4)
        shown = shell(ask).stdout
    assert "hilum report: pulmonary embolism flagged" in shown
    assert "Cardiomegaly" in shown and "ignored" not in shown  # as it would be, had Orthanc sent the results back
