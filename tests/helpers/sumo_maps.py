"""SUMO networks for the tests, built by netconvert from nodes and edges."""

import cmath
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest

PLACES = {"east": 1, "north": 1j, "west": -1, "south": -1j}  # SUMO's y points north


def run(name, folder, *arguments):
    program = Path(pytest.importorskip("sumo").SUMO_HOME, "bin", name)
    options = "--xml-validation=never", "--no-warnings"
    subprocess.run([program, *options, *arguments], cwd=folder, check=True, capture_output=True)


def netconvert(folder, *arguments):
    run("netconvert", folder, "--output-file=map.net.xml", *arguments)
    return folder / "map.net.xml"


def scenario(network, routes, additional="", **options):
    """A .sumocfg beside a network. An option's `_` stands for `-`."""
    network.with_name("r.rou.xml").write_text(f"<routes>{routes}</routes>")
    options = {"net-file": network.name, "route-files": "r.rou.xml"} | options
    if additional:
        network.with_name("a.add.xml").write_text(f"<additional>{additional}</additional>")
        options["additional-files"] = "a.add.xml"
    text = "".join(f'<{key.replace("_", "-")} value="{value}"/>' for key, value in options.items())
    (path := network.with_name("run.sumocfg")).write_text(f"<configuration>{text}</configuration>")
    return path


def plain_sumo(config):
    """The `tripinfo` of each vehicle, as the program `sumo` writes it for a scenario."""
    every = (f"--tripinfo-output.write-{kind}" for kind in ("unfinished", "undeparted"))
    run("sumo", config.parent, "-c", config.name, "--tripinfo-output=plain.xml", *every)
    trips = ElementTree.parse(config.with_name("plain.xml")).iter("tripinfo")
    return {trip.get("id"): trip.attrib for trip in trips}


def network(folder, nodes, edges, *arguments, more=""):
    """`nodes` are places by id, and `edges` are ids with their two nodes and other attributes."""
    text = "".join(f'<node id="{name}" x="{at.real}" y="{at.imag}"/>' for name, at in nodes.items())
    (folder / "n.nod.xml").write_text(f"<nodes>{text}</nodes>")
    text = "".join(
        f'<edge id="{n}" from="{a}" to="{b}" {rest}/>' for n, (a, b, rest) in edges.items()
    )
    (folder / "e.edg.xml").write_text(f"<edges>{text}{more}</edges>")
    return netconvert(folder, "-n", "n.nod.xml", "-e", "e.edg.xml", *arguments)


def arms_to(centres, lanes=1):
    """Nodes and edges such as `from_north` and `to_north`, for each arm's junction."""
    nodes, edges = {arm: 120 * PLACES[arm] + 0j for arm in centres}, {}
    for arm, centre in centres.items():
        edges[f"from_{arm}"] = arm, centre, f'numLanes="{lanes}"'
        edges[f"to_{arm}"] = centre, arm, f'numLanes="{lanes}"'
    return nodes, edges


def crossroads(folder, *arguments, lanes=1):
    nodes, edges = arms_to(dict.fromkeys(PLACES, "cluster_1_2"), lanes)
    return network(folder, nodes | {"cluster_1_2": 0j}, edges, *arguments)


def staggered(folder, lanes=1):
    """Two T junctions, `a` and `b`, 30 m apart."""
    nodes, edges = arms_to({"west": "a", "north": "a", "east": "b", "south": "b"}, lanes)
    nodes |= {"a": -15 + 0j, "b": 15 + 0j, "north": -15 + 120j, "south": 15 - 120j}
    between = {f"{a}{b}": (a, b, f'numLanes="{lanes}"') for a, b in ("ab", "ba")}
    return network(folder, nodes, edges | between)


def roundabout(folder, radius=16):
    nodes, edges = arms_to({arm: f"ring_{arm}" for arm in PLACES})
    arms = list(PLACES)
    for arm, onward in zip(arms, arms[1:] + arms[:1], strict=True):
        nodes[f"ring_{arm}"] = radius * PLACES[arm] + 0j
        arc = (nodes[f"ring_{arm}"] * cmath.rect(1, step * cmath.pi / 24) for step in range(13))
        shape = " ".join(f"{at.real},{at.imag}" for at in arc)
        edges[f"after_{arm}"] = (
            f"ring_{arm}",
            f"ring_{onward}",
            f'shape="{shape}" spreadType="center"',
        )
    ring = f'<roundabout edges="{" ".join(f"after_{arm}" for arm in arms)}"/>'
    return network(folder, nodes, edges, more=ring)


def openstreetmap():
    """An invented crossroads with a footpath, a dead end and a second junction, near 48 N, 11 E."""
    metres = {1: 0j, 2: 150j, 3: -150j, 4: 150, 5: -60, 6: -200, 7: -60 - 90j, 8: 40 + 40j}
    nodes = "".join(
        f'<node id="{name}" lat="{48 + at.imag / 111_200:.7f}" lon="{11 + at.real / 74_400:.7f}"/>'
        for name, at in metres.items()
    )
    ways = {
        10: ((2, 1, 3), {"highway": "primary", "lanes": 4, "name": "High Street"}),
        11: ((4, 1, 5, 6), {"highway": "tertiary"}),
        12: ((5, 7), {"highway": "residential"}),
        13: ((1, 8), {"highway": "footway"}),
    }
    text = "".join(
        f'<way id="{name}">'
        + "".join(f'<nd ref="{node}"/>' for node in path)
        + "".join(f'<tag k="{key}" v="{value}"/>' for key, value in tags.items())
        + "</way>"
        for name, (path, tags) in ways.items()
    )
    return f'<?xml version="1.0" encoding="UTF-8"?><osm version="0.6">{nodes}{text}</osm>'
