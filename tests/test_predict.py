"""What `asqp predict` and `Model.predict` take for their texts."""

import csv
import io
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from conftest import run

import asqp
from asqp.data.style import Style
from asqp.data.texts.read import read_texts
from asqp.errors import InputError
from asqp.predict.containers import texts_of
from asqp.predict.feed import arrivals
from asqp.predict.manifest import MANIFEST_FILE, Manifest

TEXTS = ["Good, hot tea", "Thin soup"]


def read(content, name="d.txt", **options):
    return read_texts(content.encode(), name, print, **options)


def piped(content, **options):
    return [text for batch in arrivals(io.BytesIO(content.encode()), print, **options) for text in batch]


@pytest.mark.parametrize(
    "content",
    [
        "Review, in short: good\nNice, hot\nCold",
        "Sharp pictures, text, and sound\nNice, hot",
        "Text, call or write, they never answer",
        "Fine; comment; none\nGood; hot; sweet",
        "Good tea\nMy target, opinion, sentiment, review\nThin, cold soup",
        "Good tea\nContent\nThin soup",
        "Good,content,cheap\nThin soup\nCold tea",
        "Good, hot\nThin, cold\nAll in all, positive",
        "好吃,便宜\n太咸,不好",
        "It costs 1,200\nAbout 3,000 too much",
        "\tGood tea\n\tThin soup",
        "What the #### is this\n#### Verdict\nIt is f####ing cold",
        "<b>Good</b> tea\n<3 it\n(all in all, positive)\nA fine E-Bike",
        '"Best" tea\n"Worst soup\n[sic] {x}\n\nSo "positive" a mood',
    ],
    ids=range(14),
)
def test_plain_lines_stay_whole_whatever_they_hold(content):
    assert read(content) == piped(content) == content.split("\n")


@pytest.mark.parametrize(
    "title", ["", "Export of March\n\n", "Reviews\n", "Reviews, March 2024\n,\n", "Reviews,\n", '"Tea\n', "A\n" * 29]
)
@pytest.mark.parametrize(
    "table",
    [
        'id,text\n1,"Good, hot tea"\n2,Thin soup\n',
        "Review;Author\nGood, hot tea;Ann\nThin soup;Bo\n",
        "\tcomment\tstars\n0\tGood, hot tea\t5\n1\tThin soup\t2\n",
        'id, text\n1, "Good, hot tea"\n2, Thin soup\n',
        'type,text\nreview,"Good, hot tea"\ncomment,Thin soup\n',
        'text,aspect,category,opinion,polarity\n"Good, hot tea",tea,a,Good,pos\nThin soup,soup,b,Thin,neg\n',
    ],
    ids=range(6),
)
def test_a_table_gives_its_column_of_texts_below_any_title(title, table):
    assert read(title + table, "d.csv") == read(title + table) == piped(title + table) == TEXTS


@pytest.mark.parametrize("head", ["", "text\n", "Export of March\n\nreview\n", "Reviews\ntext\n"])
def test_a_spreadsheets_one_column_loses_its_title_and_its_quotes(head):
    assert read(f'{head}"Good, hot tea"\nThin soup\n', "d.csv") == TEXTS
    assert read(f"{head}Good, hot tea\nThin soup\n", "d.csv") == TEXTS


ODD = [
    "Good book;content;price",
    "Good paper,content,price",
    "Pros;comments;price;at;sentiment",
    "Nice, content",
    "Content.",
    "Content",
    'Overall "positive", would return',
    "What a #### place, very negative",
    "Thanks Jackie O",
    "opinion: too salty",
    "<p>Great food.</p>",
]


@pytest.mark.parametrize("odd", [*ODD, "Text"])
@pytest.mark.parametrize("place", range(4))
def test_an_odd_review_is_neither_the_header_nor_a_reason_to_refuse(odd, place):
    texts = ["The tea was good.", "The soup was thin.", "Nice place."]
    texts.insert(place, odd)
    for header in (["Review"], ["review", "stars"], ["", "review"], ["Comments", "author"]):
        rows = [[text if name.lower() in ("review", "comments") else "5" for name in header] for text in texts]
        csv.writer(file := io.StringIO()).writerows([header, *rows])
        assert read(file.getvalue(), "d.csv") == read(file.getvalue()) == texts
    assert read("\n".join(["review", *texts]), "d.csv") == texts
    if place or not odd.isalpha():
        assert read("\n".join(texts), "d.csv") == read("\n".join(texts)) == piped("\n".join(texts)) == texts


@pytest.mark.parametrize("odd", [odd for odd in ODD if odd != "Content"])
def test_one_odd_review_alone_is_a_text(odd):
    assert read(odd) == piped(odd + "\n") == [odd]


@pytest.mark.parametrize("header", ["", "text\n", "review\n", "Comments\n"])
@pytest.mark.parametrize(
    "content",
    [
        "good food,good service\nnice place,bad staff\nread the reviews,comments,all true\ngood,cheap\nslow,rude",
        "good food,good service\nnice price,content\nnice place,bad staff",
        "Great; really\nBad;awful",
        "<p>Great food.</p>\n<p>Bad service.</p>",
        "Cost me $1,200 and broke\nPaid $2,500 for this\n" * 3 + "Fine",
        "很好吃,服务也好\n太贵了,不推荐\n" * 3 + "等了30分钟,太慢",
    ],
    ids=range(6),
)
def test_one_column_stays_whole_with_or_without_a_header(header, content):
    assert read(header + content, "d.csv") == read(header + content) == piped(header + content) == content.split("\n")


@pytest.mark.parametrize("header", ["author, text", "Author, Review", "Author, text", "User Name, comment"])
def test_a_header_may_have_spaces_after_its_commas(header):
    content = f"{header}\nann, Great food\nbob, Bad service\n"
    assert read(content) == read(content, "d.csv") == piped(content) == ["Great food", "Bad service"]
    with pytest.raises(InputError, match=r"d\.csv:2: the row has 3 cells"):
        read(content.replace("food", "food, really"), "d.csv")


@pytest.mark.parametrize("texts", [["Good food", "Bad"], ["Good food", "Content"], ["Good", "Bad"], ["text", "好吃"]])
def test_the_keys_of_a_mapping_without_columns_are_its_texts(texts):
    assert list(texts_of(dict.fromkeys(texts))) == list(texts_of(Counter(texts))) == texts
    if "text" not in texts:
        assert list(texts_of(dict.fromkeys(texts, "positive"))) == list(texts_of({t: [] for t in texts})) == texts


def test_rows_that_all_fit_make_a_header_of_what_could_be_a_sentence():
    assert read("Product name, review\npot, Good\ncup, Bad\nlid, Fine") == ["Good", "Bad", "Fine"]
    assert read("id,comment\n1,comment\n2,good", "d.csv") == ["comment", "good"]


def test_what_is_not_read_is_noted():
    notes = []
    read_texts(b"Export\n\nid,text\n1,Good\n", "d.csv", notes.append)
    assert notes[0] == "d.csv:3: this is the header. Rows above it, which are not read: 1."


@pytest.mark.parametrize(
    "content",
    [
        "Good , hot tea####3,4 DRINKS#QUALITY 2 0,1\nThin soup####1,2 FOOD#QUALITY 0 0,1\n",
        "<Reviews>\n<sentence><text>Good , hot tea</text></sentence><sentence><text>Thin soup</text>"
        '<Opinion target="soup" category="FOOD" polarity="negative"/></sentence></Reviews>',
        "Good , hot tea####[]\nThin soup####[['soup', 'food', 'negative', 'Thin']]",
        '{"id": 1, "text": "Good , hot tea"}\n{"id": 2, "text": "Thin soup"}',
    ],
    ids=["hashes", "xml", "tuples", "json"],
)
def test_a_labelled_file_gives_its_sentences(content):
    assert read(content) == piped(content) == ["Good , hot tea", "Thin soup"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("d.txt", "Good tea####Good=O tea=T-POS\nThin soup####Thin=O soup=T-NEG"),
        ("d.txt", "Good tea####tea|drinks|Good|positive\nHello"),
        ("d.txt", "My data\nGood tea####[['tea', 'drinks', 'positive', 'Good']]"),
        ("d.xml", "<items>\n<item>Good tea</item>\n</items>"),
        ("d.txt", 'Good <aspect polarity="positive">tea</aspect> here'),
        ("d.txt", "{'text': 'Good tea', 'quads': []}\n{'text': 'Hello', 'quads': []}"),
        ("d.txt", "Good tea [('tea', 'drinks', 'positive', 'Good')]"),
        ("d.txt", "Good tea (tea, drinks, Good, positive)\nThin soup (soup, food, Thin, negative)"),
        ("d.txt", "Good tea => [AT] tea [OT] Good [AC] drinks [SP] great"),
        ("d.txt", "Good O\ntea B-POS\n\nThin O\nsoup B-NEG"),
        ("d.txt", "Good $T$\ntea\n1\nThin $T$\nsoup\n-1"),
        ("d.txt", "__label__2 Good tea"),
        ("d.yaml", "- text: Good tea\n  quads:\n  - aspect: tea\n    polarity: positive"),
        ("d.txt", "Good tea\tpositive"),
        ("d.txt", "Good tea, positive\nThin soup, negative"),
        ("d.txt", "a\tGood tea\nb\tThin soup"),
        ("d.txt", "nr,body\n1,Good tea\n2,Thin soup"),
        ("d.csv", 'Autor,Bewertung\nAnn,"Good, hot tea"'),
        ("d.csv", "author,body\nAnn,Good tea\nBo,Thin soup"),
        ("d.csv", "Reviews\nid,body\n1,Good tea"),
        ("d.csv", "id,body,type\n1,Good tea,review\n2,Thin soup,review"),
    ],
    ids=range(21),
)
def test_labels_and_other_columns_are_never_taken_for_text(name, content):
    with pytest.raises(InputError, match=rf"^{name}:[12]: .* seems to .*add --lines"):
        read(content, name)
    if name == "d.txt":
        with pytest.raises(InputError, match=r"standard input:[12]: "):
            piped(content + "\n")
    assert read(content, name, as_lines=True) == piped(content, as_lines=True) == content.split("\n")


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny_t5):
    """An untrained model as `asqp export` writes one."""
    folder = shutil.copytree(tiny_t5, tmp_path_factory.mktemp("predict") / "model")
    decoding = {"beams": 1, "constrained": True, "views": 0, "vote_share": 0.5, "orders": ["at-ot-ac-sp"]}
    run_of = {"version": asqp.__version__, "settings": {}, "seed": 1, "scores": {}, "adapted": False}
    manifest = Manifest(
        template="markers", fast=True, categories=["food"], style=Style(sentences=True), **decoding, **run_of
    )
    (folder / MANIFEST_FILE).write_text(manifest.model_dump_json())
    return folder


def test_the_command_reads_a_file_and_counts_in_numbers(folder, tmp_path):
    (path := tmp_path / "new.csv").write_text('March\nid,text\n1,"Good, hot. Thin soup."\n')
    done = run("predict", folder, path)
    (row,) = map(json.loads, done.stdout.splitlines())
    assert (row["text"], row["pieces"]) == ("Good, hot. Thin soup.", 2)
    assert "several pieces: 1." in done.stderr and "True" not in done.stderr
    assert len(run("predict", folder, path, "--lines").stdout.splitlines()) == 3
    done = run("predict", folder, "--to", tmp_path / "out", input="Good tea\tpositive\n")
    assert done.exit_code == 2 and not (tmp_path / "out").exists()
    assert "positive" in run("predict", folder, "--lines", input="Good tea\tpositive\n").stdout


def test_python_predicts_the_texts_of_a_frame_and_not_its_column_names(folder):
    pd, pa, model = pytest.importorskip("pandas"), pytest.importorskip("pyarrow"), asqp.load(folder, "cpu")
    columns = {"id": [1, 2], "Review": ["Tea", None]}
    frames = [pd.DataFrame(columns, index=[7, 3]), pl.DataFrame(columns), pa.table(columns)]
    others = [pl.LazyFrame(columns), pd.DataFrame(["Tea", np.nan]), {"text": ["Tea", ""]}, np.array(["Tea", ""])]
    others += [pd.Series(["Tea", None], dtype=kind) for kind in ("string", "category")]
    for given in (*frames, *(frame["Review"] for frame in frames), *others):
        assert [review.text for review in model.predict(given)] == ["Tea", ""]
    assert [review.text for review in model.stream({"id": 1, "text": "Tea"})] == ["Tea"]
    for wrong, cause in [
        (pd.DataFrame({"id": [1], "body": ["Tea"]}), r"\['id', 'body'\], and none is named `text`"),
        (pl.DataFrame({"review": ["Tea"], "comment": ["Soup"]}), "several could be"),
        ({"first": "Hot tea", "second": "Soup"}, r"values\(\)"),
        ({"id": [1], "body": ["Tea"]}, "none is named `text`"),
        ("Tea", r"\[text\]"),
        (b"Tea", r"\[text\]"),
        (Path("new.txt"), "not a path"),
        (["Tea", None], "text 1 is None"),
        (pl.Series([5]), "text 0 is 5"),
    ]:
        with pytest.raises(TypeError, match=cause):
            model.predict(wrong)
