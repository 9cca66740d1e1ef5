"""The files and the period that a `.sumocfg` names, and the one way in which SUMO's are opened."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError, parse
from xml.sax import SAXException

from opencda_marl.errors import InputError
from opencda_marl.extras import import_extra

MAX_BYTES = 200_000_000


class SumoFiles(NamedTuple):
    network: Path
    routes: tuple[Path, ...] = ()  # and the additional files, which may hold routes too
    begin_s: float | None = None
    end_s: float | None = None


def sumolib() -> Any:
    return import_extra("sumolib", "sumo", "reading SUMO's files")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Names the file in whatever goes wrong. sumolib checks nothing, and so may raise anything."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is larger than the limit of {MAX_BYTES // 10**6} MB")
        yield
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror or error}") from error
    except (ParseError, SAXException, EOFError) as error:
        raise InputError(f"{path} is not valid XML: {error}") from error
    except (LookupError, ValueError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not as SUMO writes it ({type(error).__name__}: {error})"
        ) from error


def seconds(text: str) -> float:
    """SUMO's times are seconds, or hours, minutes and seconds between colons."""
    if (value := sumolib().miscutils.parseTime(text)) is None or not abs(value) < 1e9:
        raise ValueError(f"{text!r} is not a time")
    return value


def sumo_files(path: Path) -> SumoFiles:
    if path.suffix.lower() != ".sumocfg":
        return SumoFiles(path)
    with reading(path):
        options = {each.tag: each.get("value", each.get("v")) for each in parse(path).iter()}

        def files(*names: str) -> list[Path]:
            listed = ",".join(options.get(name) or "" for name in names).replace("\\", "/")
            return [path.parent / name.strip() for name in listed.split(",") if name.strip()]

        if len(networks := files("net-file", "net", "n")) != 1:
            raise InputError(f"{path} must name one net-file, and names {len(networks)}")
        routes = files("additional-files", "additional", "a", "route-files", "routes", "r")
        begin, end = (
            seconds(text) if (text := options.get(key)) else None for key in ("begin", "end")
        )
    return SumoFiles(networks[0], tuple(routes), begin, None if end is None or end < 0 else end)
