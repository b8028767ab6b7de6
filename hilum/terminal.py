"""What hilum says at a terminal: progress bars, notes, and commands to run next."""

import shlex
import shutil
import sys
import sysconfig
from collections.abc import Iterable, Sequence
from pathlib import Path


def progress[Item](items: Sequence[Item], label: str, *, quiet: bool) -> Iterable[Item]:
    if quiet or not sys.stderr.isatty():
        return items
    from rich.console import Console
    from rich.progress import track

    return track(items, label, console=Console(stderr=True), transient=True)


def note(text: str) -> None:
    print(f"hilum: {text}", file=sys.stderr)


def command_line(*arguments: str | Path) -> str:
    """It runs this hilum, which may not be the one on the PATH."""
    own = Path(sysconfig.get_path("scripts"), "hilum")
    shown = own.relative_to(Path.cwd()) if own.is_relative_to(Path.cwd()) else own
    return shlex.join(["hilum" if shutil.which("hilum") == str(own) else str(shown), *map(str, arguments)])
