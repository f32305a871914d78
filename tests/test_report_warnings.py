"""Warnings about the data stand under the tables that they bear on."""

import subprocess

import pytest
from conftest import program
from simulated import grid, write_sweep

from asqp.report.build import all_tables, load_results
from asqp.report.formats import as_latex, as_markdown, as_text
from asqp.report.layout import Layout, where
from asqp.report.page import templates
from asqp.report.results import Results
from asqp.report.tables import f1_table

NASTY = "<b>a|b</b> _50%_ & \\input{x} 汉\n\n# \x1b[2J"
T5, OTHER = "google-t5/t5-base", "other"


def warning(dataset, backbone, text):
    return {"dataset": dataset, "backbone": backbone, "kind": "k", "message": f"{text} {NASTY}", "plain": text}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Only rest15 has an attack. The backbone `other` trains on rest16 alone."""
    folder = tmp_path_factory.mktemp("logs")
    cells = grid({"lr": 3e-4}, order=["paraphrase", "gas"])
    cells += grid({"dataset": "rest16", "attack": "none"}, order=["paraphrase", "gas"], backbone=[T5, OTHER])
    write_sweep(folder, cells, lambda _: 0, {"order": "paraphrase"}, seeds=2, sentences=20, steps=4)
    found = load_results(folder)
    warnings = [
        warning("rest15", None, "Leak."),
        warning("rest16", None, "Tiny."),
        warning("rest16", OTHER, "Unreadable."),
        warning("rest15", OTHER, "Unused."),
    ]
    study = {"label": "s", "settings": cells[0], "trials": [], "planned": 1, "winner": None}
    study |= {"starts_at_own_values": False, "ranges": {}}
    return Results(found.sweep | {"warnings": warnings, "searches": [study]}, found.runs, found.logs)


def warned(table):
    return [word for word in ("Leak.", "Tiny.", "Unreadable.", "Unused.") if any(word in note for note in table.notes)]


@pytest.mark.parametrize("layout", [None, Layout()])
def test_a_table_has_the_warnings_of_its_cells(results, layout):
    found = {name: warned(make(results)) for name, make in all_tables(layout).items()}
    for name in ("f1", "ablation", "differences", "effects", "probes", "errors", "examples", "data"):
        assert found[name] == ["Leak.", "Tiny.", "Unreadable."], name
    assert found["robustness"] == found["published"] == found["search"] == ["Leak."]


def test_choosing_cells_chooses_warnings(results):
    assert warned(f1_table(where(results, ["dataset=rest16", f"backbone={T5}"]))) == ["Tiny."]


def test_without_log_text_no_sentence_is_quoted(results):
    notes = f1_table(Results(results.sweep | {"log_text": False}, results.runs)).notes
    assert "Warning for rest15: Leak." in notes and NASTY not in "".join(notes)


def test_a_warning_stays_text_in_every_format(results):
    table = f1_table(results)
    page = str(templates().get_template("table.html").module.table(table))
    assert "Warning for rest15: Leak. <b>a|b</b> _50%_ & \\input{x} 汉\\n\\n# \\x1b[2J\n" in as_text(table)
    assert r"Leak. \<b\>a\|b\</b\> \_50%\_ \& \\input{x} 汉\\n\\n# " in as_markdown(table)
    assert r"Leak. \textless{}b\textgreater{}a\textbar{}b" in as_latex(table)
    assert "Leak. &lt;b&gt;a|b&lt;/b&gt;" in page and "\x1b" not in page


def test_latex_sets_more_warnings_than_a_caption_holds(results, tmp_path):
    many = [warning("rest15", None, f"Sentences of test that are also in train: {n}. " * 4) for n in range(25)]
    table = as_latex(f1_table(Results(results.sweep | {"warnings": many}, results.runs)))
    document = r"\documentclass{article}\usepackage{booktabs}\begin{document}" + f"\n{table}" + r"\end{document}"
    (tmp_path / "paper.tex").write_text(document)
    command = [program("pdflatex"), "-interaction=nonstopmode", "-halt-on-error", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and table.count("Warning for rest15") == 25, done.stdout[-2000:]
