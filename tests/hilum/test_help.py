import subprocess
import sys

import pytest


@pytest.mark.parametrize("argument", ["--help", "--version", "init"])
def test_the_first_commands_load_no_heavy_library(tmp_path, argument):
    command = [sys.executable, "-X", "importtime", "-m", "hilum", argument]
    log = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint(["celery", "cv2", "numpy", "openvino", "pydicom", "sqlalchemy", "torch"])
