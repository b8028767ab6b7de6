"""Signing in and out, and the check that stands before every other page."""

import hmac
import threading

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from sqlalchemy.orm import Session
from werkzeug import Response

from dicom_node.ledger import audit
from hilum.console import accounts
from hilum.console.desk import desk

pages = Blueprint("door", __name__)
_OPEN = frozenset({"static", "door.sign_in", "door.follow_link", "metrics.metrics"})
_ONE_GUESS_AT_A_TIME = threading.Lock()  # each takes 32 MB, and must see the failures before it


@pages.before_app_request
def guard() -> ResponseReturnValue | None:
    if request.endpoint in _OPEN:
        return None
    token = request.cookies.get(_cookie(), "")
    with desk().ledger.read() as session:
        if not (found := accounts.holder(session, token)):
            return redirect(url_for("door.sign_in"))
        g.user, g.proof = found.user, accounts.digest(f"form {token}")
    # Another site can make a browser send its cookie, but cannot know this.
    if request.method == "POST" and not hmac.compare_digest(request.form.get("proof", "").encode(), g.proof.encode()):
        abort(403)
    return None


@pages.route("/sign-in", methods=["GET", "POST"])
def sign_in() -> ResponseReturnValue:
    if request.method != "POST":
        return _form()
    name = "".join(filter(str.isprintable, request.form.get("name", "")[:64])).strip().casefold()
    with _ONE_GUESS_AT_A_TIME:
        with desk().ledger.read() as session:
            # What was typed as an unknown name may be a password, so it is not recorded.
            who = name if name in accounts.names(session) else "(unknown)"
            if accounts.is_locked(session, who):
                return _form("Too many failures. Try again in 15 minutes."), 429
            fits = accounts.password_fits(session, name, request.form.get("password", ""))
        with desk().ledger.write() as session:
            if fits:
                return _admit(session, name)
            audit.record(session, who, accounts.FAILED, detail=request.remote_addr or "")
    return _form("The name or the password is wrong."), 401


@pages.get("/enter/<token>")
def follow_link(token: str) -> ResponseReturnValue:
    with desk().ledger.read() as session:  # first, so that a stranger cannot keep the ledger locked
        known = accounts.holder(session, token, link=True) is not None
    if known:
        with desk().ledger.write() as session:
            if link := accounts.holder(session, token, link=True):
                session.delete(link)
                return _admit(session, link.user)
    return _form("That link has been used, or has expired."), 401


@pages.post("/sign-out")
def sign_out() -> ResponseReturnValue:
    with desk().ledger.write() as session:
        session.delete(accounts.holder(session, request.cookies[_cookie()]))
        audit.record(session, g.user, "signed out")
    return redirect(url_for("door.sign_in"), 303)


def _form(problem: str = "") -> str:
    with desk().ledger.read() as session:
        return render_template("sign_in.html", problem=problem, has_users=bool(accounts.names(session)))


def _admit(session: Session, user: str) -> Response:
    audit.record(session, user, "signed in", detail=request.remote_addr or "")
    response = redirect(url_for("worklist.worklist"), 303)
    response.set_cookie(
        _cookie(), accounts.issue(session, user), httponly=True, samesite="Lax", secure=request.is_secure
    )
    return response


def _cookie() -> str:
    """Browsers share cookies between a host's ports."""
    return f"hilum-{desk().config.console.port}"
