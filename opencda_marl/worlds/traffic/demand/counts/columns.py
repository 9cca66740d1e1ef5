"""What the columns of a count sheet mean, in both of the usual layouts."""

import re
import unicodedata

EXPECTED = (
    "they are named by the direction of travel, as in NBL, NBT and NBR, or by the approach, as in "
    "n_appr_cars_l"
)
# The simplified names that each kind of column may have, the likeliest first.
SITE = (
    "locationname",
    "location",
    "sitename",
    "intersection",
    "site",
    "intid",
    "siteid",
    "locationid",
)
DATE = ("date", "countdate", "day")
START = (
    "starttime",
    "timestart",
    "time",
    "start",
    "datetime",
    "timestamp",
    "intervalstart",
    "interval",
)
END = ("endtime", "timeend", "end", "intervalend")

_OPPOSITE = {"n": "south", "s": "north", "e": "west", "w": "east"}
_TOWARDS = {"n": "north", "s": "south", "e": "east", "w": "west"}
_TURNS = {"l": "left", "t": "straight", "r": "right", "u": "back"}
_MOVEMENT = re.compile(
    r"(?:(?P<approach>[nsew])appr|(?P<bound>[nsew])b|(?P<diagonal>[ns][ew]))(?:cars?|trucks?|bus(?:es)?)?"
    r"(?P<turn>l|t|r|u|lt|th|rt|left|thru|through|right|uturn)(?P<second>2?)"
)
_NOT_CARS = {
    "pedestrians": r"^(\w{1,2}|\wappr)?(peds?|pedestrians?)(\w\w?)?$",
    "bicycles": r"^(\w{1,2}|\wappr)?(bike|bicycle|cyclist)s?(\w\w?)?$",
    "other road users": r"^(\wx|\wappr)other$",
}


def plain(cell: str) -> str:
    """A cell's text without its spaces, and without the ="..." that spreadsheets put around it."""
    return re.sub(r'^="(.*)"$', r"\1", unicodedata.normalize("NFKC", cell).strip()).strip()


def simplified(name: str) -> str:
    return re.sub(r"[\W_]", "", plain(name).lower())


def movement_of(name: str) -> str | None:
    """A column's movement, named by the arm that cars come from: NBL is `south left`."""
    if not (found := _MOVEMENT.fullmatch(name)):
        return None
    heading = found["bound"] or found["diagonal"]
    arm = "".join(map(_OPPOSITE.__getitem__, heading)) if heading else _TOWARDS[found["approach"]]
    return f"{arm} {_TURNS[found['turn'][0]]}{found['second']}"


def left_out_as(name: str) -> str | None:
    return next((kind for kind, pattern in _NOT_CARS.items() if re.search(pattern, name)), None)
