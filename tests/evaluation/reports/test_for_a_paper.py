"""What lies beside a report."""

import base64
import json
import re
import shlex
import shutil
import subprocess
from html import unescape
from pathlib import Path

import pandas as pd
import pytest
import yaml

import opencda_marl as marl
from opencda_marl.cli.comparisons import labelled
from opencda_marl.contracts.reports import Table
from opencda_marl.evaluation.reports.latex import latex_table

pytestmark = pytest.mark.charts

ODD = r"_50% of $x$ & \alpha"
SHORT = {"env.max_steps": 100, "env.decision_ticks": 20, "evaluation.episodes": 12}


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    policies, against = {ODD: "reservation", "[vanilla]": "vanilla"}, {"env.rate_vph": [900, 300]}
    out = tmp_path_factory.mktemp("paper")
    return marl.compare(policies, SHORT, against=against, out=out, progress=False)


@pytest.mark.slow
def test_every_panel_is_a_vector_pdf_as_wide_as_a_column(table):
    pdfs = {file.name: file.read_bytes() for file in table.report.with_suffix("").glob("*.pdf")}
    assert {"against-rate-vph-success-rate.pdf", "delay-by-movement.pdf"} <= pdfs.keys()
    for pdf in pdfs.values():
        assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(3.3 * 72)
        assert b"/Image " not in pdf
        assert b"/Type3" not in pdf


@pytest.mark.slow
def test_the_plotted_numbers_are_those_of_a_test_at_that_value(table):
    plotted = pd.read_csv(table.report.with_suffix("") / "against-rate-vph.csv")
    point = plotted.set_index(["panel", "name", "x"]).loc["mean_delay_s", ODD, 900]
    alone = marl.evaluate("reservation", SHORT | {"env.rate_vph": 900})
    assert point["low"] < point["value"] == pytest.approx(alone["mean_delay_s"])


@pytest.mark.slow
def test_a_label_stays_text_in_charts_and_in_latex(table):
    svg = base64.b64decode(re.search(r"base64,([^\"]+)", table.report.read_text())[1]).decode()
    assert f">{ODD}<" in unescape(svg)
    latex = (table.report.with_suffix("") / "results.tex").read_text()
    assert r"\_50\% of \$x\$ \& \textbackslash{}alpha &" in latex
    assert "\n{[}vanilla] &" in latex


@pytest.mark.interop
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="there is no pdflatex on PATH")
def test_latex_takes_every_table(table, tmp_path):
    wide = Table("a\nb", "c", [("", "d"), (ODD, "e"), (ODD, "f")], [["*", "~^#{", ("<", "|")]])
    tables = [file.read_text() for file in table.report.with_suffix("").glob("*.tex")]
    body = "\n".join([*tables, latex_table(wide)])
    paper = (
        rf"\documentclass{{article}}\usepackage{{booktabs}}\begin{{document}}{body}\end{{document}}"
    )
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-halt-on-error", "-no-shell-escape", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, input="")
    assert done.returncode == 0, done.stdout


@pytest.mark.slow
def test_the_recorded_command_gives_the_same_files(table, cli):
    folder = table.report.with_suffix("")
    record = json.loads((folder / "provenance.json").read_text())
    tested = yaml.safe_load((folder / record["policies"][0]["configs"]["tested"]).read_text())
    assert (tested["driver"], tested["env"]["max_steps"]) == ("reservation", 100)
    status, out, err = cli(*shlex.split(record["command"])[1:], "--json")
    assert (status, record["version"]) == (0, marl.__version__), err
    found = json.loads(out)
    assert [point["value"] for point in found["rows"][0]["against"]] == [900, 300]
    again = Path(found["report"]).with_suffix("")
    assert again != folder
    for file in folder.glob("*.*"):
        assert (again / file.name).read_bytes() == file.read_bytes(), file.name


def test_labels_match_names_and_patterns():
    names = ["dqn_gamma=0.9-0", "a-1", "a-2", "b"]
    assert labelled(names, ["dqn_gamma=0.9-0=g=0.9", "a-*=Ours"]) == dict(
        zip(["g=0.9", "Ours 1", "Ours 2", "b"], names, strict=True)
    )
