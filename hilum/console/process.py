"""The console's own process, so that a slow page cannot hold up the node's interpreter."""

import logging
from collections.abc import Callable

from hilum import data_dir, web
from hilum.config import Config
from hilum.console import accounts
from hilum.console.app import create_app
from hilum.console.desk import Desk

log = logging.getLogger(__name__)


def start(config: Config) -> Callable[[], None]:
    """Takes the port. What it returns serves for ever."""
    ledger = data_dir.open_ledger(config)
    server = web.listen("the console", config.console, create_app(Desk(config, ledger, config.chosen_bundles())))
    log.info("the console is at %s", config.console.url)
    with data_dir.naming_the_ledger(), ledger.write() as session:
        link = None if accounts.names(session) else accounts.issue(session, accounts.LINK_USER, link=True)
    if link:
        print(f"Sign in to the console, once, at {config.console.url}/enter/{link}", flush=True)
    return server.serve
