"""The report's files, as their readers meet them: LaTeX in pdflatex, and the page in Chromium."""

import csv
import json
import shutil
import subprocess
from statistics import fmean
from xml.etree import ElementTree

import pytest
from conftest import program
from playwright.sync_api import sync_playwright
from simulated import grid, write_sweep

from asqp.data.quads import Quad
from asqp.report.build import all_tables, load_results, write_report
from asqp.report.charts.chart import Chart, Point
from asqp.report.charts.draw import draw
from asqp.report.charts.drawing import drawing
from asqp.report.charts.every import NAMES, charts
from asqp.report.layout import Layout, where
from asqp.report.mistakes import highlighted
from asqp.targets.orders import ORDERS

NASTY = '=<script>alert("x")</script> _ % & # | $a^$ \\x{ ~ [汉字] é--\x1b'
SOUP = Quad("<b>soup</b>", "food & drink", "thin", "negative")


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    """Orders are better the later `ORDERS` lists them."""
    folder = tmp_path_factory.mktemp("logs")
    quads = [json.dumps([quad._asdict()]) for quad in (SOUP, SOUP._replace(polarity="positive"))]
    row = {"split": "test", "index": 0, "probe": None, "sentence": f"The <b>soup</b> was thin {NASTY}", "source": None}
    row |= {"gold": quads[0], "predicted": quads[1], "hits": 0, "predicted_quads": 1, "gold_quads": 1}
    (table := folder / "table.json").write_text(json.dumps({"columns": list(row), "data": [list(row.values())]}))
    cells = grid({"dataset": NASTY.strip("\x1b")}, order=ORDERS)
    cells += grid({}, fraction=[0.25, 1.0], order=["paraphrase", "dlo", "ilo"], top_k=[1, 3, 5])
    write_sweep(
        folder,
        cells,
        skill=lambda cell: ORDERS.index(cell["order"]) / 5 if cell["order"] in ORDERS else cell.get("top_k", 0) / 5,
        baseline={"order": "paraphrase"},
        pruned=lambda cell: (cell["order"], cell.get("top_k")) == ("dlo", 1),
        seeds=5,
        sentences=200,
        steps=4,
        table=table,
    )
    return load_results(folder)


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    write_report(results, folder := tmp_path_factory.mktemp("report"), Layout())
    return folder


def test_all_figures_are_written_as_svg_and_pdf_with_their_points(results, folder):
    ids = set(results.runs["wandb_id"])
    for name in NAMES:
        assert ElementTree.parse(folder / f"figures/{name}.svg").getroot().tag.endswith("svg")
        assert (pdf := (folder / f"figures/{name}.pdf").read_bytes()).startswith(b"%PDF") and b"/Type3" not in pdf
        points = list(csv.DictReader((folder / f"figures/{name}.csv").read_text().splitlines()))
        assert points and all(point["runs"] and set(point["runs"].split()) <= ids for point in points)


def test_what_the_figures_show(results):
    made, scores = charts(results), dict(results.runs.select("wandb_id", "test_f1").iter_rows())
    for point in (point for name in ("top_k", "fraction", "ranking", "entropy") for point in made[name].points):
        assert point.y == pytest.approx(fmean(map(scores.get, point.runs.split())))
    panel = made["top_k"].panels["rest15, fraction 0.25"]
    assert [(p.series, p.x) for p in panel] == [
        ("dlo", 3),
        ("dlo", 5),
        *(("ilo", k) for k in (1, 3, 5)),
        ("paraphrase", None),
    ]
    ranked = [point.y for point in made["ranking"].points]
    assert len(ranked) == 24 and ranked == sorted(ranked, reverse=True)
    first = {point.series: point for point in made["positions"].points if point.x == "1"}
    assert first["polarity"].y > first["category"].y + 12 and len(first["polarity"].runs.split()) == 6 * 5
    assert {p.x: p.y for p in made["chosen"].points if p.series == "ilo, top_k 3" and p.y} == dict.fromkeys(
        ORDERS[:3], 100
    )
    assert float(made["entropy"].points[0].panel.rpartition("Spearman ")[2]) > 0.9
    assert {(p.series, p.x) for p in made["dev"].points if p.mark} == {("dlo, top_k 1", 0.5)}


@pytest.mark.slow
def test_large_figures_are_drawn_alike_in_other_processes():
    chart = Chart("title", "", "lines", "x", "y", [Point(str(panel), "series", 1, 2) for panel in range(13)])
    with drawing(dict.fromkeys("abc", chart)) as drawn:
        expected = draw(chart)
        assert drawn() == {f"{name}.{kind}": data for name in "abc" for kind, data in expected.items()}
    assert "first 12 of 13 panels" in chart.full_caption


def test_a_figure_that_no_longer_applies_is_removed(results, folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "report")
    write_report(where(results, ["order=paraphrase", "fraction=1"]), copy)
    assert {path.stem for path in (copy / "figures").iterdir()} == {"probes", "dev"}


@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx"])
def test_every_table_compiles(folder, tmp_path, packages):
    body = "".join(rf"\input{{{folder / name}}}\clearpage" for name in (*all_tables(), "decisions"))
    source = rf"\documentclass[twocolumn]{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    (tmp_path / "paper.tex").write_text(source)
    command = [program("pdflatex"), "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    assert "Float too large" not in done.stdout
    assert "graphicx" not in packages or "Overfull \\hbox" not in done.stdout


def test_no_csv_cell_is_a_formula(folder):
    for path in folder.rglob("*.csv"):
        assert not [cell for row in csv.reader(path.read_text().splitlines()) for cell in row if cell.startswith("=")]
    assert "'=<script>" in (folder / "f1.csv").read_text().splitlines()[0]


@pytest.mark.slow
@pytest.mark.parametrize("width", [1280, 360])
def test_the_page_alone_in_a_browser(folder, tmp_path, width):
    address, events = shutil.copy(folder / "index.html", tmp_path / "mailed.html").as_uri(), []
    with sync_playwright() as driver:
        path = program("chromium", "chromium-browser", "google-chrome")
        browser = driver.chromium.launch(executable_path=path, args=["--host-resolver-rules=MAP * ~NOTFOUND"])
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True)
        for event in ("request", "dialog", "console", "pageerror"):
            page.on(event, lambda happened: events.append(getattr(happened, "url", str(happened))))
        page.goto(address)
        assert [url for url in events if not url.startswith("data:")] == [address]
        assert page.locator("script, mark b").count() == 0

        lead = page.locator(".finding").last
        assert "top_k 5" in lead.inner_text() and "beyond noise" in lead.inner_text() and lead.bounding_box()["y"] < 500
        assert NASTY.strip("\x1b") in page.locator(".finding").first.inner_text()
        assert page.evaluate("[...document.images].map(image => image.naturalWidth > 0)") == [True] * len(NAMES)
        card = page.locator(".card").first
        assert card.inner_text().startswith("polarity flip")
        assert card.locator("mark").all_inner_texts() == ["<b>soup</b>", "thin"] * 2
        assert "Pruning saved" in page.locator("#pruning").inner_text()

        page.locator("#provenance summary").click()
        run = page.locator("td.best").first.get_attribute("title").split()[0]
        assert page.locator("#provenance td", has_text=run).is_visible()
        page.evaluate("document.querySelectorAll('details').forEach(details => details.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_terms_are_highlighted_as_whole_words():
    quads = [Quad("tea", "drinks", "not  hot", "negative"), Quad(None, "x", "absent", "negative"), None]
    pieces = highlighted("Steak and tea , not hot", quads)
    assert pieces == [("Steak and ", ""), ("tea", "aspect"), (" , ", ""), ("not hot", "opinion")]
