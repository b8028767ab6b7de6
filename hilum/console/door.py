"""Signing in and out, and the check that stands before every other page."""

import hmac

from flask import Blueprint, abort, g, redirect, render_template, request, url_for
from flask.typing import ResponseReturnValue
from werkzeug import Response

from dicom_node.ledger import audit
from hilum.console import accounts
from hilum.console.desk import desk

pages = Blueprint("door", __name__)
_OPEN = frozenset({"static", "door.sign_in", "door.follow_link", "metrics.metrics"})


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
    name, password = request.form.get("name", ""), request.form.get("password", "")
    try:
        return _entered(accounts.sign_in(desk().ledger, name, password, request.remote_addr or ""))
    except accounts.Refused as refusal:
        return _form(str(refusal)), refusal.status


@pages.get("/enter/<token>")
def follow_link(token: str) -> ResponseReturnValue:
    with desk().ledger.read() as session:  # first, so that a stranger cannot keep the ledger locked
        known = accounts.holder(session, token, link=True) is not None
    if known:
        with desk().ledger.write() as session:
            if link := accounts.holder(session, token, link=True):
                session.delete(link)
                return _entered(accounts.admit(session, link.user, request.remote_addr or ""))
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


def _entered(token: str) -> Response:
    response = redirect(url_for("worklist.worklist"), 303)
    response.set_cookie(_cookie(), token, httponly=True, samesite="Lax", secure=request.is_secure)
    return response


def _cookie() -> str:
    """Browsers share cookies between a host's ports."""
    return f"hilum-{desk().config.console.port}"
