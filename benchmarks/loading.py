"""How long each format takes to read and to check, and how quickly and cheaply files over the limits are refused.

python benchmarks/loading.py
"""

import json
import multiprocessing
import tempfile
import time
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from xml.sax.saxutils import escape, quoteattr

import openpyxl

from asqp.data.check import problems
from asqp.data.datasets import load_dataset
from asqp.data.quads import POLARITIES, Example, Quad
from asqp.data.read import read_examples
from asqp.data.write import csv_lines, json_line
from asqp.errors import InputError

FORMATS = (
    "jsonl",
    "array",
    "pyabsa",
    "memd",
    "lists",
    "tuples",
    "offsets",
    "acos",
    "csv",
    "tsv",
    "xlsx",
    "keyed",
    "hashes",
    "xml",
)


def write(kind: str, examples: Sequence[Example], path: Path) -> Path:
    """For `offsets`, `acos`, `hashes` and `memd`, terms must be whole words of their sentence."""
    if kind == "xlsx":
        sheet = (book := openpyxl.Workbook(write_only=True)).create_sheet()
        for row in _rows(examples):
            sheet.append(row)
        with path.open("wb") as file:
            book.save(file)
        return path
    if kind in ("array", "memd"):
        text = json.dumps([_memd(e) if kind == "memd" else e.to_json() for e in examples], indent=2, ensure_ascii=False)
    elif kind == "keyed":
        text = json.dumps({f"id{n}": e.to_json() for n, e in enumerate(examples)}, indent=2, ensure_ascii=False)
    elif kind == "xml":
        text = f"<sentences>\n{''.join(map(xml_sentence, examples))}</sentences>\n"
    elif kind == "tsv":
        text = "".join("\t".join(cell or "" for cell in row) + "\n" for row in _rows(examples))
    else:
        text = "".join(csv_lines(examples) if kind == "csv" else (_line(kind, example) for example in examples))
    path.write_bytes(text.encode())
    return path


def xml_sentence(example: Example) -> str:
    names = "target", "category", "opinion", "polarity"
    quads = (
        " ".join(f"{name}={quoteattr(value or 'NULL')}" for name, value in zip(names, quad, strict=True))
        for quad in example.quads
    )
    opinions = "".join(f"<Opinion {quad}/>" for quad in quads)
    return f"<sentence><text>{escape(example.text)}</text><Opinions>{opinions}</Opinions></sentence>\n"


def _rows(examples: Sequence[Example]) -> Iterator[list[str | None]]:
    yield ["text", *Quad._fields]
    yield from ([example.text, *quad] for example in examples for quad in example.quads or [[None] * 4])


def _span(text: str, term: str | None, words: bool) -> str:
    if term is None:
        return "-1,-1"
    start = f" {text} ".index(f" {term} ")
    start, length = (len(text[:start].split()), len(term.split())) if words else (start, len(term))
    return f"{start},{start + length}"


def _memd(example: Example) -> dict[str, object]:
    def term(words: str | None) -> dict[str, object]:
        start, end = map(int, _span(example.text, words, True).split(","))
        return {"from": start, "to": end, "term": (words or "NULL").split()}

    quads = [
        {
            "aspect": term(q.aspect),
            "category": q.category,
            "opinion": term(q.opinion),
            "sentiment": q.polarity[:3].upper(),
        }
        for q in example.quads
    ]
    return {"raw_words": example.text, "task": "ACOS", "quadruples": quads}


def _line(kind: str, example: Example) -> str:
    text, quads = example.text, example.quads
    if kind == "jsonl":
        return json_line(example.to_json())
    if kind == "pyabsa":
        return json_line({"text": text, "labels": [{k: v or "NULL" for k, v in q._asdict().items()} for q in quads]})
    if kind in ("lists", "tuples"):
        rows = [(q.aspect or "NULL", q.category, q.polarity, q.opinion or "NULL") for q in quads]
        return f"{text}####{rows if kind == 'tuples' else list(map(list, rows))}\n"
    words = kind in ("acos", "hashes")
    spans = [
        (q.category, _span(text, q.aspect, words), _span(text, q.opinion, words), str(2 - POLARITIES.index(q.polarity)))
        for q in quads
    ]
    if words:
        labels = [f"{at} {ac} {sp} {ot}" for ac, at, ot, sp in spans]
        return ("\t".join([text, *labels]) if kind == "acos" else f"{text}####{'####'.join(labels)}") + "\n"
    return f"{text}####{list(map(list, spans))}\n"


def _read(path: Path) -> tuple[object, float, int]:
    started = time.perf_counter()
    try:
        outcome: object = len(read_examples(path))
    except InputError as error:
        outcome = str(error).partition(": ")[2][:60]
    peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return outcome, time.perf_counter() - started, int(peak) // 1000


def measured(path: Path) -> str:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return "{}: {:.1f} s, {} MB".format(*pool.submit(_read, path).result())


def hostile(path: Path) -> Iterator[str]:
    """Writes one file after another, and names each."""
    with path.open("wb") as file:
        file.truncate(10**10)
    yield "10 GB"
    for name, start, piece in (
        ("a line of 200 MB", b"", b"a"),
        ("200 million lines", b"", b"\n"),
        ("an entry of 200 MB", b'[{"text": "a", "quads": [0', b",0"),
        ("an object of 200 MB", b'{"data": [0', b",0"),
        ("tags in XML", b"<sentences>", b"<a/>"),
        ("brackets in an array", b'[{"text": ', b"["),
    ):
        path.write_bytes(start + piece * (200_000_000 // len(piece)))
        yield name
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 600_000_000)
    yield "a workbook that unpacks to 600 MB"


def main() -> None:
    train = load_dataset("sample").train
    many = [Example(f"{(e := train[n % len(train)]).text} {n}", e.quads) for n in range(100_000)]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "file")
        for kind in FORMATS:
            print(
                kind, *(measured(write(kind, many[:size], path)) for size in (10_000, 100_000)), sep=" | ", flush=True
            )
        splits, started = load_dataset(str(write("jsonl", many, path))).splits, time.perf_counter()
        problems(splits)
        print(f"the check of 100,000 sentences, with leaks | {time.perf_counter() - started:.1f} s", flush=True)
        for name in hostile(path):
            print(name, measured(path), sep=" | ", flush=True)


if __name__ == "__main__":
    main()
