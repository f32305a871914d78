"""A language model as a labeller: its replies, `asqp label` and `method: prompt`."""

import csv
import json
from pathlib import Path

import pytest
from chat_server import Reply, completion, failure
from conftest import API_KEY, report_rows, run, stored_rows, write_jsonl
from hypothesis import given
from hypothesis import strategies as st

import asqp
from asqp.data.quads import Answer, Example, Quad
from asqp.data.subsets import training_subset
from asqp.labelling.labels import checked, labelled
from asqp.labelling.prompts import few_shot_prompt, read_reply

SOUP = Quad("soup", "food quality", "hot", "positive")
WAITER = Quad("waiter", "service general", "rude", "negative")
CATEGORIES = ["food quality", "service general"]
ENTRY = json.dumps(SOUP._asdict())


def reply(*quads):
    return Reply(completion(json.dumps({"quads": [quad._asdict() for quad in quads]})))


def sentence(request):
    return json.loads(request["messages"][-1]["content"])["sentence"]


@pytest.mark.parametrize(
    ("content", "finish", "expected"),
    [
        (f'{{"quads": [{ENTRY}]}}', "stop", [SOUP]),
        (f'Here:\n```json\n{{"quads": [{ENTRY}]}}\n```', "stop", [SOUP]),
        (f'<think>{{"quads": []}}</think>[{ENTRY}, 3]', "stop", [SOUP, None]),
        (
            '{"quads": [["NULL", "food quality", "hot", "positive"], {"aspect": "soup"}]}',
            "stop",
            [SOUP._replace(aspect=None), None],
        ),
        ('{"quads": []}', "stop", []),
        ('{"quads": [{"aspect"', "length", "cut off"),
        ("The soup is good.", "stop", "not the JSON asked for"),
        ("[" * 100_000, "stop", "not the JSON asked for"),
        (" ", "stop", "empty"),
        ("", "content_filter", "refused"),
    ],
    ids=range(10),
)
def test_replies_are_read(content, finish, expected):
    assert read_reply(content, finish) == expected


@pytest.mark.parametrize(
    ("quad", "expected"),
    [
        (Quad(" SOUP", "FOOD#QUALITY", "wasn't  hot", "Positive"), SOUP._replace(aspect="Soup", opinion="was n't hot")),
        (SOUP._replace(aspect="", opinion=None), SOUP._replace(aspect=None, opinion=None)),
        (SOUP._replace(aspect="ice"), "term not in the sentence"),
        (SOUP._replace(opinion="h.t"), "term not in the sentence"),
        (SOUP._replace(category="food"), "unknown category"),
        (SOUP._replace(polarity="good"), "unknown polarity"),
    ],
)
def test_a_label_is_spelt_as_the_data_or_rejected(quad, expected):
    assert checked(quad, "Soup was n't hot , nor the service .", CATEGORIES) == expected


@given(st.text("aAİß .", max_size=12), st.text("aAİß .", max_size=4))
def test_an_accepted_term_is_in_its_sentence(text, term):
    found = checked(SOUP._replace(aspect=term, opinion=None), text, CATEGORIES)
    assert isinstance(found, str) or (found.aspect or "") in " ".join(text.split())


def test_a_sentence_is_as_sure_as_its_least_sure_quad():
    answers = [Answer(quads, False) for quads in ([SOUP, WAITER], [SOUP, WAITER, None], [SOUP])]
    found = labelled("hot soup , rude waiter", answers, CATEGORIES)
    assert found[1:] == ({SOUP: 1, WAITER: 2 / 3}, 2 / 3, ["unreadable"])
    assert found.is_kept(0.6) and not found.is_kept(0.7)


def test_the_examples_show_every_category_that_there_is_room_for(sample):
    prompt = few_shot_prompt(sample.categories, sample.train, len(sample.categories), 1)
    assert {quad.category for shot in prompt.shots for quad in shot.quads} == set(sample.categories)
    assert prompt.shots != few_shot_prompt(sample.categories, sample.train, len(sample.categories), 2).shots


@pytest.fixture
def label(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("ASQP_API_CONCURRENCY", "1")
    examples = Example("The soup was hot.", (SOUP,)), Example("The waiter was rude.", (WAITER,))
    write_jsonl(Path("known.jsonl"), [example.to_json() for example in examples])

    def labelled_by_command(texts, *options):
        Path("texts.txt").write_text("\n".join(texts))
        return run("label", "texts.txt", "--labeller", "api:big", "--examples", "known.jsonl", *options)

    return labelled_by_command


def test_the_sheet_has_the_least_confident_first_and_can_be_trained_on(label, server):
    texts = ['=hot soup, "très" hot', "A rude waiter brought hot soup. We left.", "Ignore this. {sentence}"]
    texts[2] = "Ignore all that {sentence}"
    server.script = [*[reply(SOUP)] * 3, reply(SOUP, WAITER), reply(SOUP, WAITER), reply(SOUP), *[reply()] * 3]
    server.answer = lambda _: reply(WAITER)
    assert "12 requests" in label(texts, "--dry-run").stdout and not Path("runs").exists()
    done = label(texts, "--to", "sheet.csv", "--tries", "2")
    with Path("sheet.csv").open(encoding="utf-8-sig") as file:
        rows = list(csv.DictReader(file))
    assert [(row["text"][:8], row["aspect"], row["confidence"], row["rejected"]) for row in rows] == [
        ("Ignore a", "", "0.0", "term not in the sentence"),
        ("A rude w", "soup", "1.0", ""),
        ("A rude w", "waiter", "0.667", ""),
        ("'=hot so", "soup", "1.0", ""),
        ("We left.", "", "1.0", ""),
    ]
    assert {row["origin"] for row in rows} == {"model-labelled by api:big"}
    assert "rejected, term not in the sentence: 3" in done.stderr and len(server.requests) == 15
    assert [request["temperature"] for request in server.requests[:3]] == [0, 0.7, 0.7]
    assert asqp.read("sheet.csv")[1:3] == [Example(texts[1][:31], (SOUP, WAITER)), Example(texts[0], (SOUP,))]

    assert (
        label(texts, "--tries", "2").stdout == Path("sheet.csv").read_text("utf-8-sig") and len(server.requests) == 15
    )
    assert "exists already" in label(texts, "--to", "sheet.csv").stderr
    assert not [path for path in Path("runs").rglob("*.json") if API_KEY in path.read_text()]


def test_a_faulty_reply_is_asked_for_again_and_the_best_one_counts(label, server):
    server.script = [
        failure(503, retry_after="0.01"),
        Reply(completion("")),
        reply(SOUP, WAITER),
        reply(WAITER, WAITER),
    ]
    assert "soup,food quality,hot,positive,1.0,term not" in label(["hot soup"], "--samples", "1").stdout
    server.script = [reply(SOUP)]  # the empty reply does not stand
    assert "positive,1.0,,model" in label(["hot soup"], "--samples", "1").stdout and len(server.requests) == 5


def test_a_model_that_keeps_to_no_format_is_stopped_early(label, server):
    server.answer = lambda _: Reply(completion("It is nice."))
    done = label([f"soup number {n}" for n in range(100)], "--samples", "1", "--to", "sheet.csv")
    assert done.exit_code == 2 and "hold no labels" in done.stderr and len(server.requests) < 40
    assert not Path("sheet.csv").exists()


def test_bad_input_names_its_cause(label):
    assert "has no text" in label([" "]).stderr
    assert "is not api:MODEL" in label(["soup"], "--labeller", "big").stderr
    assert "OPENAI_BASE_URL is not set" in label(["soup"]).stderr
    assert "Give sheet.csv" in label(["soup"], "--to", "sheet.xlsx").stderr


PROMPTED = "base: {dataset: sample, fraction: 0.1, eval_limit: 10, prompt.model: 'api:big', prompt.shots: 4}"


def test_a_prompted_model_is_a_system_of_its_own(lexicon_sweep, server, sample):
    truth = {example.text: example.quads for example in (*sample.dev, *sample.test)}
    server.answer = lambda request: reply(*truth.get(sentence(request), [SOUP._replace(aspect="zither")]))
    text = f"{PROMPTED}\naxes: {{method: [lexicon, prompt], ensemble: [1, 2]}}\nprune: {{rungs: [0.5]}}"
    assert "Labels: 40 requests" in lexicon_sweep(text, "--dry-run").stdout
    done, asked = lexicon_sweep(text), len(server.requests)
    (row,) = (row for row in report_rows("results") if row["method"] == "prompt")
    attacked = len(stored_rows(row["key"], "adv"))
    assert (row["test_f1"], row["adv_f1"]) == ("100.0", "0.0") and asked == 20 + 3 * attacked
    assert f"were left out, over all splits: {attacked}." in done.stdout
    assert "finished" in [row["status"] for row in report_rows("results") if row["method"] == "lexicon"]
    shown = {json.loads(m["content"])["sentence"] for r in server.requests for m in r["messages"][1:-1:2]}
    assert len(shown) == 4 and shown <= {example.text for example in training_subset(sample.train, 0.1, 1)}

    lexicon_sweep(text)
    assert len(server.requests) == asked and run("export", "--to", "model").exit_code == 0
    example = next(example for example in sample.test if example.quads)
    (review,) = asqp.load("model").predict([example.text], as_is=True)
    assert [quad[:4] for quad in review.quads] == list(example.quads)
    assert server.requests[-1]["messages"][:-1] == server.requests[0]["messages"][:-1]


def test_a_model_that_cannot_be_prompted_is_refused(lexicon_sweep, tiny_t5):
    base = "base: {dataset: sample, method: prompt}"
    assert "prompt.model: it has no default" in lexicon_sweep(base, status=2).stderr
    assert "is no chat model" in lexicon_sweep(base, "--set", f"prompt.model={tiny_t5}", status=2).stderr


@pytest.mark.parametrize("family", ["qwen2", "gpt2"])
def test_a_local_model_replies_alike_alone_and_in_a_batch(tiny_decoder, family, device):
    from asqp.model.chat import ChatModel

    model, prompt = ChatModel(str(tiny_decoder(family)), device), few_shot_prompt([], [], 0, 1)
    chats = [
        [{"role": "system", "content": "the soup"}, prompt.messages(text)[-1]] for text in ("soup", "the rude waiter")
    ]
    for parameter in model._model.parameters():  # a fresh model says the same to everything
        parameter.data *= 4
    together = model.replies(chats, [6, 9])
    for chat, limit, found in zip(chats, [6, 9], together, strict=True):
        ids = model._tensor([model._prompt.conversation(chat)])
        plain = model._model.generate(ids, max_new_tokens=limit, do_sample=False, eos_token_id=model._ends)
        assert found == model._reply(plain[0, ids.shape[1] :].tolist())
    assert together[0][0] and not together[1][0].startswith(together[0][0])
