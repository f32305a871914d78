"""Every format, as people save it and as they break it."""

import csv
import datetime
import io
import json
import re
import zipfile
from contextlib import suppress

import loading
import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from asqp.data.datasets import load_dataset
from asqp.data.quads import POLARITIES, Example, Quad, tidy
from asqp.data.read import read_examples, texts_in
from asqp.errors import InputError
from asqp.rewrite.teachers import FileTeacher

EXAMPLES = [
    Example('The "crème" brûlée , at 5 € ; was #### fine', (Quad("brûlée", "food#quality", "#### fine", "positive"),)),
    Example("Nothing to say", ()),
    Example(
        "=1+1 wasn't cheap", (Quad(None, "prices", "wasn't cheap", "negative"), Quad("=1+1", "a", None, "neutral"))
    ),
]
HEADER = "text,aspect,category,opinion,polarity\n"
ROW = "Good tea,tea,drinks,Good,positive\n"
TEA = Example("Good tea", (Quad("tea", "drinks", "Good", "positive"),))
TEXT_FORMATS = [kind for kind in loading.FORMATS if kind != "xlsx"]


@pytest.fixture
def read(tmp_path):
    def examples_and_notes(content, **options):
        (path := tmp_path / "d").write_bytes(content.encode() if isinstance(content, str) else content)
        notes = []
        return read_examples(path, note=notes.append, **options), " ".join(notes).replace(str(tmp_path), "")

    return examples_and_notes


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row.strip().split(",") if isinstance(row, str) else row)
    book.save(file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("name", "sentences", "quads", "first"),
    [
        ("acos-laptop-dev.tsv", 326, 440, ("unit", "LAPTOP#DESIGN_FEATURES", "pretty", "positive")),
        (
            "oats-hotels.txt",
            120,
            152,
            ("staff", "service general", "please their customers is very noticeable", "positive"),
        ),
        ("tuples-coursera.txt", 120, 148, (None, "course value", None, "negative")),
        ("offsets-zh-food.txt", 60, 172, ("包装", "通用-包装#包装美观", "很靓", "positive")),
        ("memd-books-dev.json", 292, 424, (None, "Book#General", "Unfortunately", "negative")),
    ],
)
def test_public_files_give_their_counts(shared, name, sentences, quads, first):
    examples = read_examples(shared / "formats" / name)
    assert (len(examples), sum(len(e.quads) for e in examples), examples[0].quads[0]) == (sentences, quads, first)


def test_acos_offsets_give_the_terms_of_the_benchmark(shared):
    def labels(examples):
        return [{q._replace(category=q.category.lower().replace("#", " ")) for q in e.quads} for e in examples]

    assert labels(read_examples(shared / "formats/acos-laptop-dev.tsv")) == labels(load_dataset("acos-laptop").dev)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("kind", TEXT_FORMATS)
def test_a_format_reads_alike_however_it_is_saved(read, tmp_path, kind, encoding):
    text = loading.write(kind, EXAMPLES, tmp_path / "clean").read_text(encoding="utf-8")
    for end in ("\n", "\r\n", "\r", "\n\n"):
        examples, notes = read(text.replace("\n", end).encode(encoding))
        assert examples == EXAMPLES and ("Windows-1252" in notes) == (encoding == "cp1252")
    assert texts_in(text.encode(encoding), "d", print) == [example.text for example in EXAMPLES]


_WORDS = st.text(st.characters(exclude_categories=["C", "Z", "M"]), min_size=1, max_size=5).map(tidy)
_WORDS |= st.sampled_from(["####", "####[]", '"', "'", ",", ";", "\\", "'=", "+", "[", "{", "null", "none", "菜"])


@st.composite
def datasets(draw):
    examples = []
    for number in range(draw(st.integers(1, 3))):
        words = [f"n{number}", *draw(st.lists(_WORDS.filter(lambda word: word not in ("-", "NULL")), max_size=4))]
        terms = st.none() | st.sampled_from([*words, " ".join(words[:2])])
        quad = st.builds(Quad, terms, _WORDS, terms, st.sampled_from(POLARITIES))
        examples.append(Example(" ".join(words), tuple(draw(st.lists(quad, min_size=number == 0, max_size=2)))))
    return examples


@given(datasets(), st.sampled_from([kind for kind in TEXT_FORMATS if kind != "tsv"]))
def test_what_is_written_is_read_back(tmp_path_factory, examples, kind):
    assert read_examples(loading.write(kind, examples, tmp_path_factory.getbasetemp() / "round")) == examples


def without_times(workbook):
    """A workbook holds the time of its writing, so a seeded test would damage other bytes in each run."""
    with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(buffer := io.BytesIO(), "w") as new:
        for name in old.namelist():
            part = re.sub(rb"\d{4}-\d\d-\d\dT[\d:]{8}", b"2000-01-01T00:00:00", old.read(name))
            new.writestr(zipfile.ZipInfo(name), part, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


@given(st.sampled_from(loading.FORMATS), st.data())
def test_any_damage_gives_examples_or_an_input_error(tmp_path_factory, kind, data):
    path = loading.write(kind, EXAMPLES, tmp_path_factory.getbasetemp() / "damaged")
    content = without_times(path) if kind == "xlsx" else path.read_bytes()
    start = data.draw(st.integers(0, len(content)))
    new = data.draw(st.binary(max_size=4) | st.sampled_from([b'"', b"\t", b",", b"\n", b"[", b"}", b"9", b"null"]))
    path.write_bytes(content := content[:start] + new + content[start + data.draw(st.sampled_from([0, 1, 9, 9999])) :])
    with suppress(InputError):
        assert all(isinstance(text, str) for text in texts_in(content, "d", print))
    try:
        assert all(quad.polarity in POLARITIES for example in read_examples(path) for quad in example.quads)
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("Sentiment;ID;Opinion Term;aspect_category;TARGET;Sentence\nPOS;7;Good;drinks;tea;Good tea\n", ""),
        ("review|text|aspects|category|opinion|polarity\n17|Good tea|tea|drinks|Good| Positive \n", ""),
        (
            f"Our labels, May\n,,,,\n\n{HEADER},,,,\n{ROW}",
            "/d:4: this is the header. Rows above it, which are not read: 1",
        ),
        (f"sep=,\n{HEADER}{ROW}{HEADER}", "/d:4: the row repeats the header"),
        ('text, aspect, category, opinion, polarity,,\n"Good tea", "tea", drinks, Good, positive,,,\n', ""),
        (f"{HEADER}{ROW}Good  tea,,,,\n", ""),
    ],
)
def test_a_table_as_people_lay_it_out(read, text, said):
    examples, notes = read(text)
    assert examples == [TEA] and said in notes and bool(notes) == bool(said)


def test_rows_with_one_text_are_one_example_and_blanks_are_implicit(read):
    rows = 'None left,None,a,N/A,neg\n"Two\nlines",null,a,NULL,neu\nNone left,-,b,none,NEG\nIt is null,null,a,,neu\n'
    assert read(HEADER + rows)[0] == [
        Example("None left", (Quad("None", "a", None, "negative"), Quad(None, "b", None, "negative"))),
        Example("Two\nlines", (Quad(None, "a", None, "neutral"),)),
        Example("It is null", (Quad("null", "a", None, "neutral"),)),
    ]


def test_a_row_without_labels_is_kept_and_pointed_out(read):
    examples, notes = read(f"{HEADER}{ROW}Exported in May\n")
    assert examples == [TEA, Example("Exported in May")] and "/d:3: the text has no quad" in notes


def test_a_tsv_may_quote_its_cells_or_not(read):
    head = HEADER.replace(",", "\t")
    for cell in ('"Good" tea', '"""Good"" tea"'):
        assert read(f"{head}{cell}\ttea\tdrinks\tGood\tpositive\n")[0] == [Example('"Good" tea', TEA.quads)]


def test_a_workbook_is_read_from_its_one_sheet_of_sentences(read):
    rows = [["Our labels"], [], [None, *HEADER.strip().split(",")], f",{ROW}", [None, "I give 5", None, "a", 5, "POS"]]
    examples, notes = read(workbook(Guide=[["Label each opinion."]], Empty=[], Labels=rows))
    assert examples == [TEA, Example("I give 5", (Quad(None, "a", "5", "positive"),))]
    assert "not read: 'Guide'." in notes and "/d:3: this is the header" in notes


def test_a_cell_that_is_merged_over_rows_counts_for_each(read):
    book = openpyxl.load_workbook(io.BytesIO(workbook(A=[HEADER, ROW, ",,prices,,neg"])))
    book.active.merge_cells("A2:A3")
    book.active.merge_cells("B2:B3")
    book.save(file := io.BytesIO())
    assert read(file.getvalue())[0] == [Example("Good tea", (*TEA.quads, Quad("tea", "prices", None, "negative")))]


@pytest.mark.parametrize("delimiter", ",\t")
def test_cells_of_several_lines_are_read_whole(read, delimiter):
    texts = ['Nice place.\n"Wow" cake', 'The "special"', "Friendly, positive, posh, quick, kind\nThanks"]
    csv.writer(file := io.StringIO(), delimiter=delimiter).writerows(
        [HEADER.strip().split(","), *([text, "\u2014", "a", "", "pos"] for text in texts)]
    )
    assert read(file.getvalue())[0] == [Example(text, (Quad(None, "a", None, "positive"),)) for text in texts]


def test_a_sentence_is_no_header_and_its_own_null_is_a_term(read):
    assert len(read("The comments , opinions , aspects , all fine####[]")[0]) == 1
    row = {"text": "A NULL error", "quads": [{"aspect": "NULL", "category": "a", "opinion": "null", "polarity": "neg"}]}
    assert read(json.dumps(row))[0][0].quads == (Quad("NULL", "a", None, "negative"),)


def test_the_users_meaning_of_a_number_wins(read):
    examples, _ = read("a b\t0,1 A 0 1,2\t0,1 B 1 1,2\t0,1 C 2 1,2", polarities={"0": "neutral", "1": "skip"})
    assert [quad.polarity for quad in examples[0].quads] == ["neutral", "positive"]


def zipped(size):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a", b" " * size)
    return file.getvalue()


def quad_line(**quad):
    return json.dumps({"text": "a", "quads": [quad]})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (f"{HEADER}{ROW}Good, hot tea,tea,drinks,Good,positive\n", "d:3: the row has 6 cells and the header 5"),
        (f"{HEADER}{ROW},cake,food,Good,positive\n", "d:3: the row has a quad and no text"),
        (f'{HEADER}"Good tea,tea,drinks,Good,positive\n{ROW}', "d:2: the quotation marks do not pair up"),
        (f'{HEADER}"{ROW}A 5",tea,drinks,Good,positive\n', "d:2: a quotation mark opens here"),
        (f"{HEADER}Good tea,tea,drinks,Good,1\n", "d:2: '1' is not a polarity.*--polarity 1=skip"),
        (f"{HEADER}Good tea,tea,drinks,Good\n", "d:2: a quad has no polarity"),
        (f"{HEADER}Good tea,tea,,Good,pos\n", "d:2: a quad has an empty category"),
        (HEADER, "d: the file has no sentences"),
        ("review,sentence,aspect,category,opinion,polarity\n", "d:1: both 'review' and 'sentence' could be the text"),
        ("text,aspect,category,opinion,stars\n", "d:1: the header has no column polarity"),
        ("text,aspect,opinion,polarity\n", "d:1: the header has no column category.*triplets.*another task"),
        (f"\n{ROW}", "d:2: the format is not recognised"),
        ("a b####[([0], [1], 'POS')]", "d:1: .*triplets.*another task"),
        ("a####[['a', 'b', 'positive', 'c', 'd']]", "d:1: .*five-element.*another task"),
        (quad_line(aspect="a", category="b", polarity="positive"), "d:1: .*no opinion.*triplets"),
        ('[{"raw_words": "a", "triplets": []}]', r"d:1 \(entry 1\): .*triplets.*another task"),
        ("a b\t0,1 FOOD#QUALITY 2\n", "d:1: .*triplets"),
        ("a b\t0,1 A 2 1,3\n", "d:1: the span 1,3 is not within the sentence's 2 words"),
        ("a b\t0,1 A 2 1,2\na b 0,1 A 2 1,2\n", "d:2: the line has no tab"),
        ("ab####[['c', '0,1', '1,5', '2']]", "d:1: the span 1,5 is not within the sentence's 2 characters"),
        ("e\u0301a####[['c', '0,1', '1,2', '2']]", "d:1: accents stand apart"),
        ('```\n{"text": "a", "quads": []}', "d:1: this is not valid JSON"),
        ("Title\na####[]", "d:1: the line does not end in ####"),
        ('[\n{"text": "a", "quads": []},\n{"text": "b",\n "quads": [}]', r"d:4 \(entry 2\): this is not valid JSON"),
        ('[{"text": "a", "quads": []}\n{"text": "b", "quads": []}]', "d:2: .*comma"),
        ('[{"text": "a", "quads": []}]\n[]', "d:2: more follows"),
        ('[{"text": "a", "quads": []},', "not valid JSON"),
        ('{"text": "a", "quads": [], "x": ' + "[" * 101 + "]" * 101 + "}", "d:1: the nesting is over 100 levels"),
        ('[{"text": ' + "[" * 10**6, "the nesting is over 100 levels"),
        ('[{"text": "' + "a" * 10**6 + '"}]', "the entry is over 1,000,000 characters"),
        ("\n" * 5_000_001, "over the limit of 5,000,000 lines"),
        (f"{HEADER}é{ROW}".encode() + b"\xe9" + ROW.encode(), "d:3: this is not UTF-8 or Windows-1252"),
        (f"{HEADER}Вкусно,,a,,pos".encode("cp1251"), "d:2: this is not UTF-8 or Windows-1252"),
        (f"{HEADER}{ROW}".encode("utf-16-le"), "zero byte"),
        (workbook(A=[HEADER, ROW], B=[HEADER, ROW]), "both 'A' and 'B' are sheets of sentences"),
        (workbook(A=[ROW]), "no sheet has a header"),
        (workbook(A=[HEADER, ["5/5", None, "a", datetime.date(2020, 5, 5), "pos"]]), "d:2: the opinion is the date"),
        (workbook(A=[HEADER, ["#NAME?", None, "a", None, "pos"]]), "d:2: the text is an error"),
        (workbook(A=[HEADER, ["Good tea", "=A1", "a", None, "pos"]]), "d:2: the aspect is a formula without a value"),
        (workbook(A=[HEADER, ["100% tea", None, "a", 1, "pos"]]), "d:2: the opinion is the number 1, which is not"),
        (workbook(A=[HEADER, ROW, *[[]] * 2000, {"XFD": "stray"}]), "the sheets span over 20,000,000 cells"),
        (
            "aspect,category,opinion,polarity,text,\n,a,,pos,Good soup, slow",
            "d:2: the row has 6 cells and the header 5",
        ),
        (f'{HEADER}"Good,,a,,1\nA 5",,a,,2\n', "d:2: a quotation mark opens here"),
        ("a####[[0x" + "f" * 5000 + "]]", "d:1: the line does not end in ####"),
        ("£5 😀".encode() + b"\xe9####[]", "not UTF-8 or Windows-1252"),
        (workbook(A=[HEADER, ROW])[:900], "cannot be read as an xlsx workbook"),
        (zipped(10), "cannot be read as an xlsx workbook"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "bytes",
)
def test_what_is_broken_or_ambiguous_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_sizes_are_refused_before_anything_is_read_or_unpacked(read, tmp_path, monkeypatch):
    with (tmp_path / "huge").open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(InputError, match="over the limit of 500 MB"):
        read_examples(tmp_path / "huge")
    monkeypatch.setattr("asqp.data.formats.workbook.DATA_LIMIT", 10**6)
    with pytest.raises(InputError, match="unpacked, it is over the limit of 1 MB"):
        read(zipped(10**6 + 1))


def test_a_long_entry_of_an_array_is_read_whole(read):
    examples = [Example("a" * size, TEA.quads) for size in (*range(3880, 4000, 7), 70_000)]
    assert read(json.dumps([example.to_json() for example in examples]))[0] == examples


def test_an_unknown_polarity_is_mapped_or_skipped_aloud(read):
    text = f"{HEADER}{ROW}Good tea,tea,prices,,Conflict\n"
    with pytest.raises(InputError, match=r"d:3: 'Conflict' is not a polarity.*polarities: \{Conflict: skip\}"):
        read(text)
    assert read(text, polarities={"conflict": "neutral"})[0][0].quads[1].polarity == "neutral"
    assert read(text, polarities={"conflict": "skip"}) == ([TEA], "/d: quads skipped for the polarity 'conflict': 1.")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        ("Good tea\n\n  Bad, cold tea \n[sic] {x}\n", ["Good tea", "", "  Bad, cold tea ", "[sic] {x}"]),
        ("Content, mostly\nGood, hot", ["Content, mostly", "Good, hot"]),
        ('id,Review\n1,"Good, hot"\n2,\n3,"Good, hot"\n', ["Good, hot", "", "Good, hot"]),
        ('{"text": "Cre\u0300me"}\n{"text": ""}', ["Cre\u0300me", ""]),
        (workbook(A=[["Reviews"], ["id", "text"], [1, "Good tea"]]), ["Good tea"]),
        ("", []),
        ('review.id, Review, Would you return?\n1, "Good,\nhot", yes', ["Good,\nhot"]),
        ("text,sentiment,category\na,pos,x\na,pos,x\n", ["a", "a"]),
        ("review\na\n\nb\n\n", ["a", "", "b"]),
        ('[\n "a",\n "b"\n]', ["a", "b"]),
    ],
    ids=range(10),
)
def test_text_without_labels_is_taken_as_it_stands(content, texts):
    assert texts_in(content.encode() if isinstance(content, str) else content, "d", print) == texts


def test_rewrites_may_be_an_array_too(tmp_path):
    (tmp_path / "r").write_text(
        json.dumps([{"source": "Good tea", "kind": "harden", "text": "Good tea indeed"}], indent=1)
    )
    assert FileTeacher(tmp_path / "r").candidates(TEA, "harden") == ["Good tea indeed"]
