"""What a user should know of a run that goes ahead, which is milder than a warning."""

import logging

log = logging.getLogger(__name__)


def notice(message: str) -> None:
    log.warning("%s", message, extra={"label": "notice"})
