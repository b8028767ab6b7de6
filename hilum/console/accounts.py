"""Named users, and the passes that keep a browser signed in. Only hashes are stored."""

import hashlib
import secrets
import threading
import time

from sqlalchemy import delete, func, select
from sqlalchemy.orm import Session
from werkzeug.security import check_password_hash, generate_password_hash

from dicom_node.errors import CannotStart
from dicom_node.ledger import audit
from dicom_node.ledger.database import Ledger
from dicom_node.ledger.oversight import Deed, Pass, User

LINK_USER = "(link)"
_FAILED = "failed to sign in"
SHORTEST_PASSWORD = 12
_PASS_SECONDS = 12 * 3600
_MOST_FAILURES, _FAILURE_SECONDS = 10, 15 * 60
_ONE_GUESS_AT_A_TIME = threading.Lock()  # each takes 32 MB, and must see the failures before it


class Refused(Exception):
    """The message is for whoever tried to sign in."""

    def __init__(self, message: str, status: int) -> None:
        super().__init__(message)
        self.status = status


def set_password(session: Session, name: str, password: str) -> None:
    """That user's browsers are signed out, and so is any that came in by a link."""
    if not name.translate(dict.fromkeys(map(ord, "._-@"))).isalnum() or len(name) > 64:
        raise CannotStart("a user's name has up to 64 letters, digits, dots, dashes, underscores and @ signs")
    if len(password) < SHORTEST_PASSWORD:
        raise CannotStart(f"a password needs at least {SHORTEST_PASSWORD} characters")
    session.merge(User(name=name.casefold(), password_hash=generate_password_hash(password)))
    session.execute(delete(Pass).where(Pass.user.in_([name.casefold(), LINK_USER])))
    audit.record(session, audit.at_the_shell(), "set a password", detail=name.casefold())


def remove(session: Session, name: str) -> None:
    if not (user := session.get(User, name.casefold())):
        raise CannotStart(f"there is no user {name}")
    session.delete(user)
    session.execute(delete(Pass).filter_by(user=user.name))
    audit.record(session, audit.at_the_shell(), "removed a user", detail=user.name)


def names(session: Session) -> list[str]:
    return list(session.scalars(select(User.name).order_by(User.name)))


def sign_in(ledger: Ledger, typed: str, password: str, address: str) -> str:
    """Returns a pass's token, or raises Refused."""
    name = "".join(filter(str.isprintable, typed[:64])).strip().casefold()
    with _ONE_GUESS_AT_A_TIME:
        with ledger.read() as session:
            # What was typed as an unknown name may be a password, so it is not recorded.
            who = name if name in names(session) else "(unknown)"
            if _is_locked(session, who):
                raise Refused("Too many failures. Try again in 15 minutes.", 429)
            fits = _password_fits(session, name, password)
        with ledger.write() as session:
            if fits:
                return admit(session, name, address)
            audit.record(session, who, _FAILED, detail=address)
    raise Refused("The name or the password is wrong.", 401)


def admit(session: Session, user: str, address: str) -> str:
    audit.record(session, user, "signed in", detail=address)
    return issue(session, user)


def _is_locked(session: Session, name: str) -> bool:
    failures = select(func.count()).where(Deed.user == name, Deed.action == _FAILED)
    return session.scalars(failures.where(Deed.made_at > time.time() - _FAILURE_SECONDS)).one() >= _MOST_FAILURES


def _password_fits(session: Session, name: str, password: str) -> bool:
    if user := session.get(User, name):
        return check_password_hash(user.password_hash, password)
    generate_password_hash(password)  # so that the time taken does not tell who is a user
    return False


def issue(session: Session, user: str, *, link: bool = False) -> str:
    """Returns the token."""
    session.execute(delete(Pass).where(Pass.expires_at < time.time()))
    token = secrets.token_urlsafe(32)
    session.add(Pass(token_hash=digest(token), user=user, is_link=link, expires_at=time.time() + _PASS_SECONDS))
    return token


def holder(session: Session, token: str, *, link: bool = False) -> Pass | None:
    found = session.get(Pass, digest(token))
    return found if found and found.is_link == link and found.expires_at > time.time() else None


def digest(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
