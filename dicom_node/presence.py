"""Whether a file is there, where a wrong "no" would mislead."""

from pathlib import Path


def present(path: Path) -> bool:
    """Raises OSError when it cannot tell. `Path.exists` answers False for what this user may not see."""
    try:
        path.stat()
    except FileNotFoundError, NotADirectoryError:
        return False
    return True
