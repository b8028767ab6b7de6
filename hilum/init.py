"""`hilum init`: write a first config file."""

import json
import os
from functools import partial
from importlib.resources import files
from pathlib import Path

from dicom_node.errors import CannotStart
from hilum.terminal import command_line

_MODE = 0o640  # its URLs may come to hold passwords


def init(path: Path, data_dir: Path | None) -> None:
    text = (files("hilum") / "init.toml").read_text(encoding="utf-8")
    if data_dir:
        text = text.replace('"hilum-data"', json.dumps(str(data_dir.expanduser().absolute()), ensure_ascii=False))
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with open(path, "x", encoding="utf-8", opener=partial(os.open, mode=_MODE)) as file:
            file.write(text)
    except FileExistsError:
        raise CannotStart(f"{path} is there already; edit it, or name another file with --config") from None
    print(f"Wrote {path}. Edit it, and then check it and start:")
    for verb in ("doctor", "serve"):
        print(f"  {command_line(verb, '--config', path)}")
