"""An OpenDRIVE file: its checked roads and junctions, and its text for a CARLA server."""

from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

from opencda_marl.errors import InputError
from opencda_marl.worlds.traffic.road.opendrive.for_carla import rewrite
from opencda_marl.worlds.traffic.road.opendrive.network import Network, read_network
from opencda_marl.worlds.traffic.road.xml_files import MOST_DEPTH, read_xml, too_deep

MAX_BYTES = 100_000_000


@dataclass(frozen=True)
class Document:
    network: Network = field(compare=False, repr=False)
    text: str
    shift: complex  # a place in the file minus the same place in `text`, in CARLA's frame


def read_document(path: Path) -> Document:
    return parse_document(read_xml(path, MAX_BYTES), str(path))


def parse_document(content: bytes | str, source: str) -> Document:
    root = _root_of(content, source)
    network = read_network(root, source)
    shift = rewrite(root, network)
    return Document(network, ElementTree.tostring(root, "unicode"), shift)


class _NoEntities(ElementTree.TreeBuilder):
    def doctype(self, name: str, pubid: str | None, system: str | None) -> None:
        raise ValueError("it has a DOCTYPE, which OpenDRIVE does not use")


def _root_of(content: bytes | str, source: str) -> Element:
    if not content.strip():
        raise InputError(f"{source} is an empty file")
    try:
        root = ElementTree.fromstring(content, ElementTree.XMLParser(target=_NoEntities()))
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise InputError(f"{source} is not valid OpenDRIVE XML: {error}") from error
    level = [root]
    for _ in range(MOST_DEPTH):
        for element in level:
            element.tag = element.tag.rpartition("}")[2]  # without a namespace
        level = [child for element in level for child in element]
    if level:
        raise too_deep(source)
    if root.tag != "OpenDRIVE":
        raise InputError(f"{source} is not OpenDRIVE: its root element is <{root.tag}>")
    return root
