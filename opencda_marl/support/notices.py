"""Notices tell the user about a run that goes ahead. They are milder than warnings."""

import logging

log = logging.getLogger(__name__)


def notice(message: str) -> None:
    log.warning("%s", message, extra={"label": "notice"})
