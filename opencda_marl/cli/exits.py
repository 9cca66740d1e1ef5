"""From exceptions to one message and an exit status."""

import logging
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

from opencda_marl.errors import InputError, RunError
from opencda_marl.run.signals import Stopped

RUN_FAILED, BAD_INPUT = 1, 2


class _StderrHandler(logging.Handler):
    """Looks stderr up for each record, since the live display replaces it."""

    def emit(self, record: logging.LogRecord) -> None:
        label = getattr(record, "label", record.levelname.lower())
        print(f"{label}: {record.getMessage()}", file=sys.stderr)


@contextmanager
def exit_status_for_errors(debug: bool) -> Iterator[None]:
    logger, handler = logging.getLogger("opencda_marl"), _StderrHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.DEBUG if debug else logging.WARNING)
    on_terminate = signal.signal(signal.SIGTERM, _terminate)
    try:
        yield
    except InputError as error:
        _leave(f"error: {error}", BAD_INPUT, debug)
    except (RunError, OSError, MemoryError) as error:
        _leave(f"error: {error}", RUN_FAILED, debug)
    except Stopped as stop:
        _leave(str(stop), stop.exit_status, debug)
    except KeyboardInterrupt:
        _leave("Interrupted.", 128 + signal.SIGINT, debug)
    finally:
        signal.signal(signal.SIGTERM, on_terminate)
        logger.removeHandler(handler)


def _terminate(number: int, _frame: object) -> NoReturn:
    raise Stopped(number, "Terminated.")


def _leave(message: str, status: int, debug: bool) -> NoReturn:
    if debug:
        traceback.print_exc()
    print(message, file=sys.stderr)
    sys.exit(status)
