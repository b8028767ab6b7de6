"""Who viewed or changed what."""

import getpass
import os
import time

from sqlalchemy.orm import Session

from dicom_node.ledger.oversight import Deed

RESENT = "asked to resend"


def record(session: Session, user: str, action: str, case_id: int | None = None, detail: str = "") -> None:
    session.add(Deed(made_at=time.time(), user=user, action=action, case_id=case_id, detail=detail))


def at_the_shell() -> str:
    try:
        return f"{os.environ.get('SUDO_USER') or getpass.getuser()} (shell)"
    except KeyError, OSError:  # a container's user may have no name
        return f"{os.getuid()} (shell)"
