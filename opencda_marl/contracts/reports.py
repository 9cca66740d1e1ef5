"""What a world adds to a test, to a comparison and to the end of a run."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from opencda_marl.contracts.world import Episode, World

if TYPE_CHECKING:
    from opencda_marl.contracts.recording import Recording


@dataclass(frozen=True)
class Axis:
    """An `env` key that a comparison varies. Numbers are charted as lines, and names as bars."""

    key: str
    values: Sequence[Any]
    title: str = ""
    label: str = ""
    metrics: Sequence[str] = ()  # by default, the report's first four
    logarithmic: Sequence[str] = ()  # the metrics that span orders of magnitude
    most_episodes: int | None = None  # at each value; by default as many as the test has
    also: Mapping[str, Any] = field(default_factory=dict)  # other keys to set at every value
    unreported: Sequence[str] = ()  # the metrics that `also` makes meaningless
    trade_off: str | None = None  # a metric against which a further chart draws the others

    def changes_at(self, value: Any) -> dict[str, Any]:
        """The `env` keys to set for one of the values."""
        return {self.key: value, **self.also}


@dataclass(frozen=True)
class Breakdown:
    """The mean of one column of `Episode.agents` for each value of another, as a heat map."""

    of: str
    by: str
    title: str
    label: str = ""
    note: str = ""
    log_range: tuple[float, float] | None = None  # the least span of a logarithmic colour scale


@dataclass(frozen=True)
class Suggestion:
    """A command to try next: the same policy under `overrides`, or a `preset` to train."""

    purpose: str
    overrides: Sequence[str]
    preset: str | None = None


@dataclass(frozen=True)
class Details:
    figures: Mapping[str, Any] = field(default_factory=dict)  # plain values, added to `evaluation`
    kept: Any = None  # for the world's own `Appendix`
    against: Mapping[str, "Details"] = field(default_factory=dict)  # by each `KEY=VALUE` varied

    @property
    def notes(self) -> Sequence[str]:
        """The sentences that a reader must see beside the figures."""
        return self.figures.get("notes", ())

    @property
    def verdicts(self) -> dict[str, bool | str]:
        """The figures that are flags or words, and so fit a table's cell."""
        return {key: value for key, value in self.figures.items() if isinstance(value, bool | str)}


Cell = str | tuple[str, str]  # the second of a pair stands in small print under the first


@dataclass(frozen=True)
class Table:
    """Text. An upper heading spans the columns that it is repeated over."""

    title: str
    note: str
    headings: Sequence[tuple[str, Cell]]  # an upper and a lower one for each column
    rows: Sequence[Sequence[Cell]]
    totals: Collection[int] = ()  # the rows that sum up others
    shades: Mapping[tuple[int, int], float] = field(default_factory=dict)  # 0 to 1, by cell
    dense: bool = False  # it has many short rows
    labels: int = 1  # the first so many columns hold words, and not figures

    @property
    def spans(self) -> list[tuple[str, int]]:
        """The upper headings with their numbers of columns; none if all are empty."""
        uppers = [upper for upper, _ in self.headings]
        return [(upper, len(list(run))) for upper, run in groupby(uppers) if any(uppers)]


PAGE_WIDTH_IN, COLUMN_WIDTH_IN = 10, 3.3


class Replay(NamedTuple):
    """A test episode of one policy, for a page of its own."""

    name: str
    episode: int
    recording: "Recording"
    scenario: Mapping[str, Any]


@dataclass(frozen=True)
class Chart:
    """Numbers, and how to draw them. For a paper, each panel is drawn again by itself."""

    title: str
    caption: str
    numbers: Any  # a DataFrame
    draw: Callable[[Any, bool], Any]  # rows of it, and whether for one column: a matplotlib Figure
    panels_by: str | None = None  # the column that tells a row's panel
    replays: Sequence[Replay] = ()  # the report links them above the chart


Part = str | tuple[str, ...] | Table | Chart  # a paragraph, a list of points, or what it says


class Section(NamedTuple):
    title: str
    parts: Sequence[Part]


@dataclass(frozen=True)
class Appendix:
    """A world's own tables and charts for a report."""

    title: str
    introduction: str
    tables: Sequence[Table]
    charts: Sequence[Chart]
    sheets: Mapping[str, Any]  # DataFrames, each for a CSV file with that ending to its name
    # If so, the report is built around its charts. If not, they replace the usual ones.
    leads: bool = False
    # With these, the report is the world's own document, and the first is shown in the terminal.
    sections: Sequence[Section] = ()
    folders: Mapping[str, Mapping[str, bytes]] = field(default_factory=dict)  # of further files


class Episodes(NamedTuple):
    """What a test must know of a world's episodes."""

    agents: float = 0  # in each, roughly; 0 if that is not known
    default_count: int | None = None  # for episodes too long for the usual `evaluation.episodes`
    all_alike: bool = False  # so that many of them are still one sample


class Report:
    """How one `env` section is tested, compared and shown. Every member has a default."""

    note: str = ""  # it stands under the report's table
    shield: bool | None = None  # whether a safety filter overrides actions; None if there is none
    knowledge: Mapping[str, str] = {}  # what the agents may know; it is stated for each policy
    baselines: Sequence[str] | None = None  # the drivers worth comparing with; None means all
    first_preset: str | None = None  # a preset that trains in this world
    unused: Sequence[str] = ()  # the keys of the scenario that mean nothing to this policy
    has_base_case = False  # if config files differ in their sites, other policies take the first's
    repeated: Sequence[str] = ()  # overrides that suggested tests need, to stay in this scenario

    def __init__(self, env: Any) -> None:
        self.env = env
        self.title: str = env.name

    @cached_property
    def episodes(self) -> Episodes:
        return Episodes()

    def axis(self) -> Axis | None:
        return None

    def axis_of(self, key: str, values: Sequence[Any]) -> Axis:
        """For a key that the user varies."""
        usual = self.axis() or Axis("", ())
        axis = Axis(key, values, metrics=usual.metrics)
        is_usual = usual.key == key
        return replace(axis, label=usual.label, logarithmic=usual.logarithmic) if is_usual else axis

    def breakdown(self) -> Breakdown | None:
        return None

    def follow(self, world: World) -> None:
        """Called before a comparison's main test, so that the world keeps what `appendix` needs."""

    def details(self, episodes: Sequence[Episode], driver: str | None) -> Details:
        """What a test found beyond the metrics. `driver` is None for a learned policy."""
        return Details()

    def appendix(self, details: Mapping[str, Details]) -> Appendix | None:
        """Further parts of a comparison's report, from each policy's details."""
        return None

    def suggestions(self, features: Sequence[str], trained: Path | None) -> Iterator[Suggestion]:
        """For a policy on these features. `trained` is its file, if it has just been trained."""
        yield Suggestion("Other test episodes", ["evaluation.seed=1"])

    def driver_label(self, driver: str) -> str:
        """The name under which a driver's result is reported."""
        return driver

    def common_ground(self, envs: Sequence[Any]) -> dict[str, Any]:
        """The `env` values that a comparison must have, so that all these policies can play."""
        return {}

    def equal_terms(self, envs: Sequence[Any], user_keys: Collection[str]) -> dict[str, Any]:
        """The `env` changes that make a comparison fair. `user_keys` are those the user set."""
        return {}
