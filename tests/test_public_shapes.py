"""The shapes that public datasets and annotation tools give to quads."""

import json
import shutil

import loading
import pytest
from conftest import ROOT, run, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

from asqp.data.check import problems
from asqp.data.datasets import load_dataset
from asqp.data.quads import Example, Quad
from asqp.data.read import is_plain, read_examples, texts_in
from asqp.data.spacing import spaced_as_in
from asqp.errors import InputError
from asqp.files import publish
from asqp.plan.inputs import Inputs
from asqp.plan.keys import keys_for
from asqp.plan.plan import fitted
from asqp.store import open_store

TEXT = "The lamp is dim"
LAMP = Example(TEXT, (Quad("lamp", "LIGHT#POWER", "dim", "negative"),))
CORD = Example("A long cord", (Quad("cord", "CABLE", "long", "positive"), Quad(None, "PRICE", None, "neutral")))
ROWS = [LAMP.to_json(), CORD.to_json()]


@pytest.fixture
def read(tmp_path):
    def examples_and_notes(content, **options):
        (path := tmp_path / "d").write_text(content if isinstance(content, str) else json.dumps(content))
        notes = []
        return read_examples(path, note=notes.append, **options), " ".join(notes).replace(f"{tmp_path}/", "")

    return examples_and_notes


def folder_with(folder, *names):
    for name in names:
        write_jsonl(folder / name, [Example(name, LAMP.quads).to_json()])
    return str(folder)


@pytest.mark.parametrize(
    "names",
    [
        ("Train.json", "Dev.json", "Test.json"),
        ("lamp_quad_train.tsv", "lamp_quad_dev.tsv", "lamp_quad_test.tsv"),
        ("train.txt", "valid.txt", "test.txt"),
        ("train-00001.jsonl", "validation-00001.jsonl", "test-00001.jsonl"),
        ("LampsTrain2024", "LampsVal2024", "LampsTest2024"),
        ("test_drives.train", "test_drives.dev", "test_drives.test"),
    ],
)
def test_splits_are_found_under_their_usual_names(tmp_path, names):
    folder = folder_with(tmp_path, *names, "README.md", "train.py", "._train.txt", "latest_devices.txt")
    assert load_dataset(folder).texts == list(names)


def test_two_candidates_for_a_split_are_both_named(tmp_path):
    folder = folder_with(tmp_path, "a_train.txt", "b_train.txt", "dev.txt", "test.txt")
    with pytest.raises(InputError, match=r"a_train\.txt and b_train\.txt"):
        load_dataset(folder)
    notes = []
    assert load_dataset(folder_with(tmp_path, "train.txt"), note=notes.append).texts[0] == "train.txt"
    assert "Not read: a_train.txt, b_train.txt" in notes[0]
    with pytest.raises(InputError, match=r"dev\.txt and val\.txt"):
        load_dataset(folder_with(tmp_path, "val.txt"))


@pytest.mark.parametrize(
    "keys",
    [
        ("Text", "Quadruplet", "Aspect", "Category", "Opinion", "Polarity"),
        ("REVIEW", "Labels", "aspect_term", "Aspect Category", "opinionWords", "Sentiment"),
        ("Sentence", "opinions", "target", "ac", "OT", "sp"),
    ],
)
def test_json_keys_take_the_names_of_columns(read, keys):
    row = {"ID": "x", keys[0]: TEXT, keys[1]: [dict(zip(keys[2:], LAMP.quads[0], strict=True))]}
    assert read(row) == read([row]) == ([LAMP], "")
    assert texts_in(json.dumps(row).encode(), "d", print) == [TEXT]


def test_an_exact_key_goes_before_another_spelling(read):
    assert read({"Text": "The whole review", "sentence": TEXT, "labels": ROWS[0]["quads"], "Quads": []})[0] == [LAMP]


@pytest.mark.parametrize("indent", [None, 0, 2])
@pytest.mark.parametrize(
    "document",
    [
        {"a": ROWS[0], "b": ROWS[1]},
        {"comment": "May", "labels": ["CABLE"], "info": {"version": 2}, "data": ROWS},
        {"dataset": {"sentences": {"7": ROWS[0], "8": ROWS[1]}}},
    ],
)
def test_sentences_are_found_in_an_object_however_it_is_laid_out(read, document, indent):
    text = json.dumps(document, indent=indent)
    assert read(text)[0] == [LAMP, CORD] and texts_in(text.encode(), "d", print) == [TEXT, CORD.text]


def test_objects_may_take_several_lines_and_a_document_one_long_line(read):
    assert read("\n".join(json.dumps(row, indent=2) for row in ROWS))[0] == [LAMP, CORD]
    assert read(json.dumps(ROWS[0], indent=2))[0] == [LAMP]
    many = [Example(f"{TEXT} {'x' * 5000} {n}", LAMP.quads) for n in range(220)]
    assert read({"data": [example.to_json() for example in many]})[0] == many
    assert read(f"<sentences>{''.join(map(loading.xml_sentence, many))}</sentences>".replace("\n", ""))[0] == many


@pytest.mark.parametrize("between", ["####", "\t", " ", "; "])
def test_word_offsets_may_follow_hashes(read, between):
    text = f"So #### what####\nA long cord#### 2,3 CABLE 2 1,2{between}-1,-1 PRICE 1 -1,-1\n"
    assert read(text)[0] == [Example("So #### what"), CORD]
    assert texts_in(text.encode(), "d", print) == ["So #### what", CORD.text] and not is_plain(text)


def xml(*quads, text=TEXT):
    return f"<Reviews>\n<Review>\n<sentence>\n<text>{text}</text>\n{''.join(quads)}\n</sentence></Review></Reviews>"


OPINION = '<Opinion target="lamp" category="LIGHT#POWER" polarity="Negative" opinion_phrase="dim" from="4" to="8"/>'
SEMEVAL = '<Opinions><Opinion target="lamp" category="LIGHT#POWER" polarity="negative" from="4" to="8"/></Opinions>'


def test_xml_gives_its_quads_as_attributes_or_as_elements(read):
    elements = "".join(f"<{name}>{value}</{name}>" for name, value in LAMP.quads[0]._asdict().items())
    declared = '\n<?xml version="1.0" encoding="ISO-8859-1"?>\n' + xml(OPINION, text=f"\n  {TEXT}\n")
    for text in (xml(OPINION), declared, xml(f"<quads><quad>{elements}</quad></quads>")):
        assert read(text) == ([LAMP], "")
    assert read(declared.replace("The", "Thé &amp;"))[0][0].text == "Thé & lamp is dim"
    examples, notes = read(xml(OPINION, SEMEVAL))
    assert examples[0].quads[1].opinion is None and "d:5: the quad names no opinion term" in notes
    assert texts_in(xml(SEMEVAL).encode(), "d", print) == [TEXT]
    assert not is_plain("<Reviews>\n") and is_plain("<b>Dim</b> lamp\n") and is_plain("<review> was fun\n")


def doccano(*spans, relation="negative", text=TEXT, ends=(0, 1)):
    entities = [{"id": n, "start_offset": s, "end_offset": e, "label": label} for n, (s, e, label) in enumerate(spans)]
    relations = [{"from_id": ends[0], "to_id": ends[1], "type": relation}] if relation else []
    return {"text": text, "entities": entities, "relations": relations}


def label_studio(*spans, relation="negative", text=TEXT, ends=(0, 1)):
    result = [
        {"id": f"s{n}", "value": {"start": s, "end": e, "labels": [label]}} for n, (s, e, label) in enumerate(spans)
    ]
    link = {"type": "relation", "from_id": f"s{ends[0]}", "to_id": f"s{ends[1]}", "labels": [relation]}
    return {"data": {"body": text}, "annotations": [{"result": result + [link] * bool(relation)}]}


SPANS = (4, 8, "LIGHT#POWER"), (12, 15, "opinion")


@pytest.mark.parametrize("tool", [doccano, label_studio])
def test_annotation_tools_give_quads_under_any_usual_scheme(read, tool):
    for row in (
        tool(*SPANS),
        tool(*SPANS, ends=(1, 0)),
        tool((4.0, "8", "LIGHT#POWER"), SPANS[1]),
        tool((4, 8, "LIGHT#POWER"), (12, 15, "NEG"), relation="describes", ends=(1, 0)),
        tool((4, 8, "Aspect"), (12, 15, "negative"), relation="LIGHT#POWER"),
    ):
        assert read([row]) == read(row) == ([LAMP], "")
        assert texts_in(json.dumps(row).encode(), "d", print) == [TEXT]
    implicit = tool((4, 8, "LIGHT#POWER"), (4, 8, "negative"), relation=None)
    assert read(implicit)[0][0].quads == (LAMP.quads[0]._replace(opinion=None),)
    for shift in (2, 3):  # an emoji counted as one character, and as two
        spans = [(start + shift, end + shift, label) for start, end, label in SPANS]
        assert read(tool(*spans, text=f"😞 {TEXT} now"))[0][0].quads == LAMP.quads
    assert "d:1: the span 'e la' begins or ends inside a word" in read(tool(*SPANS, text=f"**{TEXT}**"))[1]
    assert read(tool(*SPANS, relation="bad"), polarities={"bad": "negative"})[0] == [LAMP]
    for row, message in (
        (tool(*SPANS, relation="bad"), "'bad' is not a polarity"),
        (tool(*SPANS, relation=None), "nothing pairs the span 'lamp'"),
        (tool((4, 8, "aspect"), SPANS[1]), "has no category"),
        (tool(*SPANS, (4, 8, "CABLE")), "both 'LIGHT#POWER' and 'CABLE'"),
        (tool((4, None, "CABLE"), SPANS[1]), "the offset None is not a whole number"),
        (tool(*SPANS, ends=(0, 5)), "a span that the text lacks"),
    ):
        with pytest.raises(InputError, match=f"d:1: .*{message}"):
            read(row)


def test_label_studios_tasks_need_one_annotation(read):
    task, other = label_studio(*SPANS), label_studio(*SPANS, relation="neutral")["annotations"][0]

    def beside(annotation):
        return task | {"annotations": [*task["annotations"], annotation]}

    examples, notes = read([beside(other | {"was_cancelled": True}), task | {"annotations": []}])
    assert examples == [LAMP] and "(entry 2): the task has no annotation, and is left out" in notes
    assert read([beside(other | {"ground_truth": True})])[0][0].quads[0].polarity == "neutral"
    with pytest.raises(InputError, match="2 annotations, which differ"):
        read([beside(other)])


_JSON = st.none() | st.integers(-2, 20) | st.sampled_from(["", "opinion", "negative", "s0", [], {}, [[]], [{}], 1.5])


@given(st.sampled_from([doccano, label_studio]), _JSON, st.data())
def test_any_wrong_value_in_an_export_gives_examples_or_an_input_error(tmp_path_factory, tool, value, data):
    def slots(node):
        for key in node if isinstance(node, dict) else range(len(node)) if isinstance(node, list) else ():
            yield from ((node, key), *slots(node[key]))

    node, key = data.draw(st.sampled_from(list(slots(row := tool(*SPANS)))))
    node[key] = value
    path = write_jsonl(tmp_path_factory.getbasetemp() / "export", [row])
    try:
        assert len(read_examples(path)) == 1
    except InputError as error:
        assert str(error).startswith(str(path))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"Review": "a", "Sentence": "b", "quads": []}, "d:1: both 'Review' and 'Sentence' could be the text"),
        ({"train": ROWS, "test": ROWS}, "d:1 .*both 'train' and 'test' hold sentences"),
        (json.dumps({"a": ROWS[0], "b": {"body": "x"}}, indent=0), r"d:13 \(entry 'b'\): the line needs a string"),
        ('{\n"a": {"text": "a", "quads": []},\n"a": {"text": "b", "quads": []}}', "a key is repeated, 'a'"),
        ('{\n"a": {"text": "a", "quads": []}\n"b": {}}', "d:3: this is not valid JSON"),
        ('{"text": "a", "quads": [\n{"text": "b", "quads": []}\n{', "not valid JSON"),
        ('{"text": "a"\n{"text": "b", "quads": []}', "d:1: this is not valid JSON"),
        (json.dumps([["a", {"x": 1}]], indent=1), r"d:2 \(entry 1\): this is not a JSON object"),
        ({"Text": "a", "Triplet": []}, "triplets"),
        ({"text": TEXT, "label": [[4, 8, "CABLE"]]}, "d:1: .*nothing pairs an aspect with its opinion"),
        ([{"text": TEXT, "label": [{"start": 4, "end": 8, "labels": ["CABLE"]}]}], "nothing pairs"),
        ("a b####0,1 A 2 1,2\na b\n", "d:2: the line does not end in ####"),
        ("a b####0,1 A 2 1,2\na b####x\n", "d:2: 'x' is not a quad"),
        ("a b####0,1 A 2\n", "d:1: .*triplets"),
        ("a b####0,1 A 2 0,1 B 2 1,2\n", "d:1: .* is not a quad"),
        ("ab####[['c', '0,1', '2,3', '2']]", "d:1: the span 2,3 is not within"),
        ("ab####[['c', '0,1', '1,4', '2']]", "d:1: the span 1,4 is not within"),
        (xml(SEMEVAL), "d:5: the labels have no opinion term, as in SemEval's own XML"),
        (xml('<aspectTerms><aspectTerm term="lamp" polarity="negative"/></aspectTerms>'), "d:5: .*no opinion term"),
        ("\n" + xml(OPINION, text="Dim & old"), "d:5: this is not valid XML"),
        (xml(OPINION)[:-3], "not valid XML"),
        (xml().replace("</Review>", f"{OPINION}</Review>"), "d:6: the opinion is in no <sentence>"),
        ('<?xml version="1.0"?><rows/>', "the XML has no <sentence>"),
        ('<?xml version="1.0"?>\n<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', "d:2: entities are not read"),
        ("<sentences>" + "<a>" * 101, "the nesting is over 100 levels"),
        ({"text": "a", "quads": [ROWS[0]["quads"][0] | {"category": "NULL"}]}, "d:1: .*no categories.*triplets"),
        ({"text": "a", "quads": [ROWS[0]["quads"][0] | {"category": None}]}, "d:1: .*no category.*triplets"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_what_cannot_give_quads_is_named(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_span_one_character_past_the_end_is_shortened_aloud(read):
    examples, notes = read(f"Hm####[]\n{TEXT}####[['LIGHT#POWER', '4,8', '12,16', '0']]")
    assert examples[1] == LAMP and "d:2: the span 12,16 ends one character past the sentence" in notes


def test_a_byte_order_mark_is_dropped_after_offsets_are_counted(read):
    row = {"text": f"\ufeff{TEXT}", "quads": [ROWS[0]["quads"][0] | {"aspect": "\ufefflamp"}]}
    table = f'id,text,aspect,category,opinion,polarity\n1,"\ufeff{TEXT}",lamp,LIGHT#POWER,dim,neg'
    shifted = doccano((5, 9, "LIGHT#POWER"), (13, 16, "opinion"), text=row["text"])
    assert read(row)[0] == read(table)[0] == read(shifted)[0] == [LAMP]
    assert texts_in(json.dumps(row).encode(), "d", print) == [TEXT]


@pytest.mark.parametrize("category", ["null", "N/A", "None"])
def test_a_dataset_without_categories_is_refused_and_a_few_are_pointed_out(sample, tmp_path, category):
    bare = [Example(e.text, tuple(quad._replace(category=category) for quad in e.quads)) for e in sample.dev]
    done = run("data", "check", loading.write("csv", bare, tmp_path / "d"))
    assert done.exit_code == 2 and "triplets" in done.stderr
    found = problems(sample.splits | {"train": sample.train + bare[:1]})
    assert [problem.cases for problem in found if problem.kind == "null_categories"] == [len(bare[0].quads)]


@pytest.mark.parametrize(
    ("sentence", "term", "spaced"),
    [
        ("It won ' t dim .", "won't dim", "won ' t dim"),
        ("A well-made, cheap lamp", "well - made", "well-made"),
        ("灯很亮啊", "很 亮", "很亮"),
        ("The cat sat on a t", "ca t", "cat"),
        ("A notable lamp", "no tab", "no tab"),
        ("It WON ' T dim", "won't", "won't"),
        ("Ice cream or icecream", "icecream", "icecream"),
    ],
)
def test_a_term_takes_its_sentences_spacing(sentence, term, spaced):
    assert spaced_as_in(sentence, term) == spaced


def test_a_model_that_writes_the_gold_tokens_hits_a_respaced_term(read, t5_tokenizer, tmp_path):
    from asqp.model.codec import Codec
    from asqp.targets.orders import ORDERS
    from asqp.targets.templates import template_for

    (example,), notes = read("The lamp won ' t dim .####[['lamp', 'light', 'negative', \"won't dim\"]]")
    assert notes.startswith('d:1: the term "won\'t dim" is read as its sentence has it')
    codec = Codec(t5_tokenizer, template_for("markers", "dlo"), ["light"], False)
    assert codec.quads(example.text, codec.target(example.quads, ORDERS[0])) == list(example.quads)
    assert json.loads(run("score", tmp_path / "d", tmp_path / "d", "--json").stdout)["f1"] == 100


def test_the_shipped_data_keeps_its_digests(sample):
    assert sample.digests["train"] == "16ca6eb2be0ba026a573dda2"
    assert load_dataset(str(ROOT / "examples/reviews.csv")).digests["train"] == "cb03e1b9914c3bd49a8bea35"


@pytest.mark.parametrize(
    ("name", "split", "digest"),
    [("rest15", "dev", "70716efb84f4c1d68523f5eb"), ("rest16", "train", "a69f02711db894724f5c1936")],
)
def test_a_benchmarks_terms_stay_as_published_by_name_and_by_path(shared, name, split, digest):
    for dataset in (name, str(shared / "data" / name)):
        assert load_dataset(dataset).digests[split] == digest


def test_a_folder_that_0_4_read_is_read_alike_beside_other_files(tiny_data, tmp_path):
    folder, notes = shutil.copytree(tiny_data, tmp_path / "data"), []
    for name in ("training.json", "TestData.xlsx"):
        (folder / name).write_text("something else")
    assert load_dataset(str(folder), note=notes.append) == load_dataset(str(tiny_data)) and len(notes) == 2


@pytest.mark.parametrize("text", ["The chef 's soup is good .", "\ufeffThe chef's soup is good ."])
def test_a_sweep_of_0_4_keeps_its_reading_of_the_data_and_so_its_keys(plan_of, tiny_data, tmp_path, text):
    quad = {"aspect": "chef's soup", "category": "food quality", "opinion": "good", "polarity": "positive"}
    rows = [*(example.to_json() for example in load_dataset(str(tiny_data)).train), {"text": text, "quads": [quad]}]
    write_jsonl(shutil.copytree(tiny_data, tmp_path / "data") / "train.jsonl", rows)
    mended, store = plan_of("base: {dataset: ./data}\nseeds: [1]"), open_store(tmp_path / "runs")
    store.sweep_folder("test").mkdir(parents=True)
    publish(store.workdir / "store/format.json", '{"format": 1, "begun_by": "0.4.0"}')
    assert fitted(mended, store.workdir).runs[0].key == mended.runs[0].key
    then = Inputs(mended.file, as_published=True)
    assert [example.to_json() for example in then.dataset("./data").train] == rows
    ((_, key),) = keys_for(mended.runs[0].cell.settings, (1,), then)
    store.add_measurement(key, 1.0, {"scores": {"dev_f1": 1}})
    plan = fitted(fitted(mended, store.workdir), store.workdir)
    assert plan.runs[0].key == key != mended.runs[0].key and "before asqp 0.5" in plan.notes[-1]
