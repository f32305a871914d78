"""Replies that hold no rewrite, and stored replies that are damaged or are from 0.4."""

import json

import pytest
from chat_server import Reply, completion, failure, rewriting
from conftest import run, write_jsonl

from asqp.data.quads import Example
from asqp.digests import digest
from asqp.errors import InputError
from asqp.rewrite.api import prompts
from asqp.rewrite.augment import kinds_for

DISHES = [Example(f"We had dish number {number} .") for number in range(40)]
DRAFT = json.dumps({"rewrite": "Dish number 0 is what we had ."})
CUT_OFF, EMPTY = Reply(completion("", "length")), Reply(completion(""))


def choice(**fields):
    return Reply(json.dumps({"choices": [fields]}))


def sentence_of(request):
    return json.loads(request["messages"][-1]["content"])["sentence"]


@pytest.fixture
def rewrite(server, tmp_path, monkeypatch):
    """Runs the command on the first dishes. `server.requests` are then those of this run."""
    monkeypatch.setenv("ASQP_API_CONCURRENCY", "1")

    def command(sentences, *options, mode="normal"):
        server.requests.clear()
        quads = [{"aspect": "dish", "category": "food", "opinion": None, "polarity": "neutral"}]
        file = write_jsonl(tmp_path / "dishes.jsonl", [{"text": e.text, "quads": quads} for e in DISHES[:sentences]])
        start = ["rewrite", file, "--mode", mode, "--teacher", "api:tutor", "--gate", "terms"]
        done = run(*start, "--workdir", tmp_path, *options)
        done.texts = [json.loads(line)["text"] for line in done.stdout.splitlines() if line.startswith("{")]
        return done

    return command


@pytest.fixture
def store_as_0_4(tmp_path):
    def store(number, attempt, content, finish_reason="stop", kind="normalize"):
        source = DISHES[number].text
        messages = prompts.messages(Example(source), kind)
        messages[1]["content"] = json.dumps({"sentence": source, "keep": ["dish"]})
        path = tmp_path / "store/replies" / digest("tutor") / f"{digest(messages)}-{attempt}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        reply = {"content": content, "finish_reason": finish_reason, "usage": None}
        path.write_text(json.dumps({"model": "tutor", "source": source, "kind": kind, **reply}))

    return store


@pytest.mark.parametrize(
    "thinking",
    [
        CUT_OFF,
        Reply(completion(f"<think>Perhaps {DRAFT}, or", "length")),
        Reply(completion("Let me see. " * 30 + f"Perhaps {DRAFT}, or", "length")),
        Reply(completion(f"<think>Done.</think>{DRAFT[:20]}", "length")),
        choice(message={"content": DRAFT[:20], "reasoning_content": "Done."}, finish_reason="length"),
    ],
    ids=["hidden", "in a block", "without its tag", "cut off after a block", "cut off after hidden thinking"],
)
def test_a_model_that_thinks_gets_room_and_loses_no_try(server, rewrite, thinking):
    server.answer = lambda request: thinking if request["max_tokens"] < 20_000 else None
    assert rewrite(3, "--tries", 1).texts == [f"I say : {dish.text}" for dish in DISHES[:3]]
    assert [request["max_tokens"] for request in server.requests][1:] == [8192, 32768, 32768, 32768]


def test_a_model_that_repeats_itself_gets_no_more_room(server, rewrite):
    server.script = [Reply(completion('{"rewrite": "' + "dish " * 500, "length"))]
    assert len(rewrite(1).texts) == 1 and [request["max_tokens"] < 2000 for request in server.requests] == [True] * 2


def test_a_short_context_is_left_to_the_servers_own_limit(server, rewrite):
    def answer(request):
        limit = request.get("max_tokens") or request.get("max_completion_tokens")
        return limit and (CUT_OFF if limit < 4096 else failure(400, "The maximum context length is 4096 tokens."))

    server.answer = answer
    assert len(rewrite(2, "--tries", 1).texts) == 2


@pytest.mark.parametrize(
    "bad",
    [EMPTY, rewriting(" "), Reply(completion("<think>Hm.</think>")), Reply(completion(DRAFT[:20], "length")), choice()],
    ids=["empty", "an empty rewrite", "only thinking", "cut off", "no message"],
)
def test_an_unfinished_reply_is_asked_for_again_by_the_next_command(server, rewrite, bad):
    server.script = [bad] * 3
    first = rewrite(2)
    assert (first.exit_code, len(first.texts), len(server.requests)) == (0, 1, 4)
    assert rewrite(2, "--dry-run").stdout.startswith("1 requests")
    assert (len(rewrite(2).texts), len(server.requests)) == (2, 1)
    assert (len(rewrite(2).texts), len(server.requests)) == (2, 0)


@pytest.mark.parametrize(
    "filtered", [choice(finish_reason="content_filter"), choice(message={"content": None, "refusal": "No."})]
)
def test_a_filtered_reply_is_a_refusal_and_is_not_sent_again(server, rewrite, filtered):
    server.script = [filtered]
    for requests in (2, 0):
        done = rewrite(2, "--tries", 1)
        assert (len(done.texts), len(server.requests)) == (1, requests) and "rejected, refused: 1" in done.stderr


def test_of_0_4s_replies_only_the_unfinished_are_asked_for_again(server, rewrite, store_as_0_4):
    store_as_0_4(0, 0, DRAFT)
    store_as_0_4(1, 0, "", "length")
    store_as_0_4(1, 1, "<think>Hm.</think>We had it : dish number 1 .")
    for attempt in range(3):
        store_as_0_4(2, attempt, "", "length")
        store_as_0_4(3, attempt, f"<think>Perhaps {DRAFT}", "length")
    assert rewrite(4).texts[:2] == ["Dish number 0 is what we had .", "We had it : dish number 1 ."]
    assert list(map(sentence_of, server.requests)) == [DISHES[2].text, DISHES[3].text]


def test_a_probe_is_not_asked_for_again_once_another_has_taken_its_place(server, rewrite, store_as_0_4):
    for kind, content in zip(kinds_for(DISHES[0], "attack", 0), ("", DRAFT, DRAFT), strict=True):
        store_as_0_4(0, 0, content, kind=kind)
    assert len(rewrite(1, "--tries", 1, mode="attack").texts) == 2 and not server.requests


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (CUT_OFF, "(cut off: 30). The model does not finish"),
        (EMPTY, "(empty: 30). The model says nothing"),
        (choice(finish_reason="content_filter"), "(refused: 30). The endpoint's content filter"),
        (Reply(completion('{"answer": 1}')), "(not the JSON asked for: 30)"),
    ],
)
def test_a_teacher_without_usable_replies_is_stopped_early_with_the_cause(server, rewrite, bad, cause):
    server.answer = lambda _: bad
    done = rewrite(40)
    assert done.exit_code == 2 and cause in done.stderr and len(set(map(sentence_of, server.requests))) == 10
    assert rewrite(1).exit_code == 2
    server.answer = lambda _: None
    assert len(rewrite(40).texts) == (40 if "asks for these replies again" in done.stderr else 30)


def test_one_good_reply_among_many_does_not_hide_the_fault(server, rewrite):
    server.script, server.answer = [None], lambda _: EMPTY
    assert "12 of its 13 replies hold no rewrite" in rewrite(5).stderr


def test_a_teacher_that_stops_working_is_stopped(server, rewrite):
    server.script, server.answer = [None] * 20, lambda _: EMPTY
    assert "10 of its last 10 replies" in rewrite(40, "--tries", 1).stderr and len(server.requests) == 30


def test_sentences_that_always_fail_do_not_block_the_rest(server, rewrite):
    server.answer = lambda request: EMPTY if Example(sentence_of(request)) in DISHES[:10] else None
    assert rewrite(20, "--tries", 1).exit_code == 2
    assert [len(rewrite(20, "--tries", 1).texts) for _ in range(2)] == [10, 10]


def test_a_damaged_reply_is_asked_for_again(server, rewrite, tmp_path):
    expected = rewrite(2).texts
    path, other = tmp_path.glob("store/replies/*/*.json")
    whole = path.read_bytes()
    unsigned = [json.loads(file.read_bytes()) | {"checksum": None} for file in (path, other)]
    damages = [b"", whole[:40], b"\xff" * 9, b"[]", b"{}", whole.replace(b"I say", b"I sat"), other.read_bytes()]
    for damage in (*damages, json.dumps(unsigned[0] | {"content": 5}).encode(), json.dumps(unsigned[1]).encode()):
        path.write_bytes(damage)
        assert (rewrite(2).texts, len(server.requests), path.read_bytes()) == (expected, 1, whole)


def test_a_sweep_asks_again_until_a_run_has_used_the_rewrites(server, launcher, monkeypatch):
    monkeypatch.setenv("ASQP_API_CONCURRENCY", "1")
    changes = ("augment=normal", "teacher=api:tutor", "attack=api:tutor", "tries=1", "fraction=0.25", "epochs=1")
    server.answer = lambda _: EMPTY
    with pytest.raises(InputError, match=r"9 of its 9 replies hold no rewrite \(empty: 9\)"):
        launcher("", *changes)

    server.script, server.answer = [EMPTY, None, None, EMPTY, EMPTY], lambda _: None
    assert launcher("", *changes) == {"finished": 1} and len(server.requests) == 9 + 8
    assert "1 lack normalize" in launcher.said and "1 lack one probe" in launcher.said

    monkeypatch.delenv("OPENAI_BASE_URL")
    assert launcher("", *changes) == {"finished": 1} and not launcher.steps
    assert launcher.preview("", *changes, "lr=[0.01, 0.02]")["teacher_requests"]["requests"] == 0
