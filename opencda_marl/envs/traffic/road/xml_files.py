"""Writing the XML of road networks."""

from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element


def add(parent: Element, tag: str, /, **attributes: Any) -> Element:
    spelt = {k: f"{v:.12g}" if isinstance(v, float) else str(v) for k, v in attributes.items()}
    return ElementTree.SubElement(parent, tag, spelt)


def xml_text(root: Element) -> str:
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{ElementTree.tostring(root, "unicode")}\n'
