"""A table as LaTeX, which needs only the package booktabs."""

from collections.abc import Iterable

from opencda_marl.contracts.reports import Cell, Table

_AS_TEXT = str.maketrans(
    {special: f"\\{special}" for special in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"}
    | {"[": "{[}", "*": "{*}"}  # either would be read as part of the \\ before it
)


def latex_table(table: Table) -> str:
    """A `tabular` to put in a float of one's own. The title and the note are comments."""
    spans = (rf"\multicolumn{{{count}}}{{c}}{{{escaped(upper)}}}" for upper, count in table.spans)
    lines = [
        f"% {escaped(table.title)}. {escaped(table.note)}".rstrip(),
        rf"\begin{{tabular}}{{l{'r' * (len(table.headings) - 1)}}}",
        r"\toprule",
        *([" & ".join(spans) + r" \\"] if table.spans else []),
        *_row([lower for _, lower in table.headings]),
        r"\midrule",
        *(line for row in table.rows for line in _row(row)),
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def escaped(text: str) -> str:
    return " ".join(text.split()).translate(_AS_TEXT)


def _row(cells: Iterable[Cell]) -> list[str]:
    """Small print goes on a second line, except for the file's path under a policy's name."""
    pairs = [(cell, "") if isinstance(cell, str) else cell for cell in cells]
    pairs[0] = pairs[0][0], ""
    lines = [[escaped(main) for main, _ in pairs]]
    if any(small for _, small in pairs):
        lines.append([small and rf"{{\scriptsize {escaped(small)}}}" for _, small in pairs])
    return [" & ".join(line) + r" \\" + "[2pt]" * place for place, line in enumerate(lines)]
