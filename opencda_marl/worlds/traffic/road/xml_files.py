"""Reading and writing the XML of road networks and routes."""

import gzip
import zlib
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from opencda_marl.errors import InputError
from opencda_marl.support.files import located

MOST_TAGS, MOST_DEPTH = 10_000_000, 100
# Real XML compresses by a factor of 10 to 30, so far more is refused unless the result is small.
MOST_PACKING, SMALL_BYTES = 200, 5_000_000
_GZIP = b"\x1f\x8b"


def read_xml(path: Path, max_bytes: int) -> bytes:
    """The content of a plain or gzipped file. The limits count what is unpacked."""
    try:
        with located(path).open("rb") as file:
            if is_packed := file.peek(2).startswith(_GZIP):
                max_bytes = min(max_bytes, most_unpacked(located(path).stat().st_size))
            content = (gzip.open(file) if is_packed else file).read(max_bytes + 1)  # noqa: SIM115
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path} is a damaged gzip file: {error}") from error
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}") from error
    if len(content) > max_bytes:
        size = "unpacks to more" if is_packed else "is larger"
        raise InputError(f"{path} {size} than the limit of {max_bytes / 1e6:.0f} MB")
    if content.count(b"<") > MOST_TAGS:
        raise InputError(f"{path} has more than the limit of {MOST_TAGS:,} XML tags")
    return content


def most_unpacked(packed_bytes: int) -> int:
    return max(MOST_PACKING * packed_bytes, SMALL_BYTES)


def too_deep(source: str | Path) -> InputError:
    return InputError(f"{source} has XML elements nested deeper than the limit of {MOST_DEPTH}")


def add(parent: Element, tag: str, /, **attributes: Any) -> Element:
    spelt = {k: f"{v:.12g}" if isinstance(v, float) else str(v) for k, v in attributes.items()}
    return ElementTree.SubElement(parent, tag, spelt)


def xml_text(root: Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
