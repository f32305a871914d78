import hashlib
import threading
from collections import Counter
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from asqp.data.benchmarks import BENCHMARKS, Benchmark, MissingDataset
from asqp.data.datasets import SPLITS, load_dataset
from asqp.data.quads import POLARITIES, Example, Quad
from asqp.data.read import read_examples
from asqp.data.subsets import evaluation_subset, training_subset
from asqp.errors import InputError

LINE = "Slow café #### service .####[['service', 'service general', 'negative', 'Slow '], ['NULL', 'a', 'neutral', '']]"
EXAMPLE = Example(
    "Slow café #### service .",
    (Quad("service", "service general", "Slow", "negative"), Quad(None, "a", None, "neutral")),
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r", "\n\n"])
def test_both_formats_read_alike_however_they_are_saved(tmp_path, encoding, end):
    as_json = write_jsonl(tmp_path / "a", [EXAMPLE.to_json()]).read_text().strip()
    for line in (LINE, as_json):
        (tmp_path / "b").write_bytes(f"{line}{end}{line}".encode(encoding))
        assert read_examples(tmp_path / "b") == [EXAMPLE, EXAMPLE]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("no labels", "does not end in ####"),
        ("a####__import__('os').getcwd()", "does not end in ####"),
        ("a####" + "[" * 5000, "does not end in ####"),
        ("a####[['x', 'y', 'positive']]", "not a list of four strings"),
        ("a####[['x', 'y', 'conflict', 'z']]", "'conflict' is not a polarity"),
        ("a####[['x', ' ', 'positive', 'z']]", "empty category"),
        ("####[]", "sentence is empty"),
        ("a" * 100_001, "over 100,000 characters"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_line_is_named(tmp_path, line, cause):
    (tmp_path / "d.txt").write_text(f"{LINE}\n\n{line}\n")
    with pytest.raises(InputError, match=f"d.txt:3: .*{cause}"):
        read_examples(tmp_path / "d.txt")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b'{"text": "a"', "not valid JSON"),
        (b'{"text": "a", "text": "b", "quads": []}', "key is repeated"),
        (b'{"text": "\\ud800", "quads": []}', "not valid JSON"),
        (b'{"text": "a"}', "a list `quads`"),
        (b'{"text": "a", "quads": [{"aspect": "a"}]}', "is not a quad"),
        ("很好吃####[]".encode("gbk"), "not UTF-8"),
        (b"\n", "no sentences"),
    ],
)
def test_a_bad_file_is_named(tmp_path, data, cause):
    (tmp_path / "d").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_examples(tmp_path / "d")


@given(start=st.sampled_from([b"", b"a####[", b'{"text": "a", "quads": [']), data=st.binary(max_size=30))
def test_any_bytes_give_examples_or_an_input_error(tmp_path_factory, start, data):
    path = tmp_path_factory.getbasetemp() / "bytes"
    path.write_bytes(start + data)
    try:
        assert read_examples(path)
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    ("name", "counts"),
    [
        ("rest15", [(834, 1354), (209, 347), (537, 795)]),
        ("rest16", [(1264, 1989), (316, 507), (544, 799)]),
        ("acos-laptop", [(2934, 4172), (326, 440), (816, 1161)]),
        ("acos-rest", [(1530, 2484), (171, 261), (583, 916)]),
    ],
)
def test_the_benchmarks_load_whole_and_match_their_pins(shared, sample, name, counts):
    splits = [getattr(load_dataset(name), split) for split in SPLITS]
    assert [(len(split), sum(len(example.quads) for example in split)) for split in splits] == counts
    assert BENCHMARKS[name].train_sentences == counts[0][0]
    for split, checksum in BENCHMARKS[name].sha256.items():
        assert hashlib.sha256((shared / "data" / name / f"{split}.txt").read_bytes()).hexdigest() == checksum
    theirs = {example.text.lower() for split in splits for example in split}
    assert not theirs & {example.text.lower() for example in sample.train + sample.dev + sample.test}


def test_the_sample_is_varied_and_its_terms_are_in_their_sentences(sample):
    examples = sample.train + sample.dev + sample.test
    assert len({example.text for example in examples}) == len(examples) == 400
    for split in (sample.train, sample.dev, sample.test):
        quads = [quad for example in split for quad in example.quads]
        assert set(Counter(quad.polarity for quad in quads)) == set(POLARITIES)
        assert None in {quad.aspect for quad in quads} & {quad.opinion for quad in quads}
        assert len(quads) > 1.3 * len(split)
    for example in examples:
        terms = [term for quad in example.quads for term in (quad.aspect, quad.opinion) if term]
        assert all(f" {term} " in f" {example.text} " for term in terms)


@pytest.fixture
def served(tmp_path, monkeypatch):
    """A benchmark on a loopback server. Gives its folder and the requests that came."""
    folder, requests = tmp_path / "server", []
    folder.mkdir()
    for split in SPLITS:
        (folder / f"{split}.txt").write_text(LINE)

    class Handler(SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        checksums = dict.fromkeys(SPLITS, hashlib.sha256(LINE.encode()).hexdigest())
        monkeypatch.setitem(BENCHMARKS, "rest15", Benchmark(f"http://127.0.0.1:{server.server_port}", 1, checksums))
        monkeypatch.setenv("ASQP_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("ASQP_OFFLINE")
        yield folder, requests
        server.shutdown()


def test_a_benchmark_is_downloaded_once_and_again_if_the_cache_is_damaged(served, tmp_path):
    _, requests = served
    assert load_dataset("rest15").test == load_dataset("rest15").train == [EXAMPLE]
    assert requests == ["/train.txt", "/dev.txt", "/test.txt"]
    (tmp_path / "cache/data/rest15/dev.txt").write_text("damaged")
    assert load_dataset("rest15").dev == [EXAMPLE]
    assert requests[3:] == ["/dev.txt"]


def test_a_wrong_or_failed_download_is_refused_and_not_cached(served, tmp_path):
    folder, _ = served
    (folder / "train.txt").write_text("other####[]")
    with pytest.raises(MissingDataset, match="wrong SHA-256"):
        load_dataset("rest15")
    (folder / "train.txt").unlink()
    with pytest.raises(MissingDataset, match=r"404.*set ASQP_DATA"):
        load_dataset("rest15")
    assert not list((tmp_path / "cache").rglob("*.txt"))


def test_offline_and_asqp_data_make_no_request(served, tmp_path, monkeypatch):
    folder, requests = served
    monkeypatch.setenv("ASQP_OFFLINE", "1")
    with pytest.raises(MissingDataset, match="ASQP_OFFLINE forbids"):
        load_dataset("rest15")
    monkeypatch.delenv("ASQP_OFFLINE")
    folder.rename(tmp_path / "rest15")
    monkeypatch.setenv("ASQP_DATA", str(tmp_path))
    assert load_dataset("rest15").dev == [EXAMPLE]
    assert requests == []


def test_a_folder_needs_one_file_per_split(tmp_path):
    for name in ("train.txt", "dev.txt"):
        (tmp_path / name).write_text(LINE)
    with pytest.raises(InputError, match=r"no test\.\* file"):
        load_dataset(str(tmp_path))
    (tmp_path / "train.jsonl").write_text("")
    with pytest.raises(InputError, match=r"train\.jsonl and train\.txt"):
        load_dataset(str(tmp_path))


def test_subsets_are_nested_and_follow_the_seed(sample):
    small, large = (training_subset(sample.train, fraction, 5) for fraction in (0.1, 0.25))
    assert (len(small), len(large)) == (24, 60)
    assert set(small) < set(large)
    assert small != training_subset(sample.train, 0.1, 6)
    assert training_subset(sample.train, 0.1, 5, "first") == sample.train[:24]
    assert len(training_subset(sample.train, 1e-6, 5)) == 1
    assert len(training_subset(sample.test, 0.29, 5)) == 29
    assert evaluation_subset(sample.dev, None) == evaluation_subset(sample.dev, 1000) == sample.dev
    assert len(evaluation_subset(sample.dev, 10)) == 10 and evaluation_subset(sample.dev, 10) != sample.dev[:10]


def test_accents_read_alike_in_either_unicode_form(tmp_path):
    quad = {"aspect": "cre\u0300me", "category": "food", "opinion": None, "polarity": "neutral"}
    path = write_jsonl(tmp_path / "a.jsonl", [{"text": "Some cre\u0300me .", "quads": [quad]}])
    assert read_examples(path) == [Example("Some cr\u00e8me .", (Quad("cr\u00e8me", "food", None, "neutral"),))]
