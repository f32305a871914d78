"""`api:` teachers, through the real client and real HTTP."""

import json
import signal
import subprocess
import sys
import threading
import time

import pytest
from chat_server import Reply, completion, failure, rewriting
from conftest import API_KEY, asqp

from asqp.data.quads import Example, Quad
from asqp.errors import InputError
from asqp.plan.preparation import Preparation
from asqp.plan.rewrites import Rewrites
from asqp.rewrite.api import endpoint, throttle
from asqp.rewrite.api.fetch import Want, cost, fetch
from asqp.rewrite.augment import rewrite_all
from asqp.rewrite.gate import Gate
from asqp.rewrite.teachers import load_teacher
from asqp.store import open_store

HAM = Example("Salty ham .", (Quad("ham", "food quality", "Salty", "negative"), Quad(None, "a", None, "neutral")))
GOOD = "The ham is salty ."
GOOD_JSON = json.dumps({"rewrite": GOOD})


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(endpoint, "_FIRST_PAUSE", 0.001)
    monkeypatch.setattr(throttle, "_FIRST_PAUSE", 0.001)


@pytest.fixture
def run(tmp_path):
    def fetched(examples=(HAM,), mode="normal", **options):
        teacher = load_teacher("api:tutor", workdir=tmp_path, **options)
        fetch(Want(example, mode, teacher, 15, Gate()) for example in examples)
        return rewrite_all(examples, mode, teacher)

    return fetched


def texts(outcome):
    return [rewrite.example.text for rewrite in outcome.accepted]


def stored_bytes(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_the_request(server, run):
    run()
    (request,) = server.requests
    assert (request["model"], request["temperature"], request["key"]) == ("tutor", 0.7, f"Bearer {API_KEY}")
    assert request["response_format"] == {"type": "json_object"} and "JSON" in request["messages"][0]["content"]
    assert json.loads(request["messages"][1]["content"]) == {"sentence": HAM.text, "keep": ["ham", "Salty"]}


@pytest.mark.parametrize(
    "body",
    [
        "\n\n\n" + completion(GOOD_JSON),
        completion(f"\n\n{GOOD_JSON}"),
        completion(f"```json\n{GOOD_JSON}\n```"),
        completion(f"Here it is:\n```json\n{GOOD_JSON}\n```\nEnjoy!"),
        completion(f"<think>Keep {{ham}}.</think>\n{GOOD_JSON}"),
        completion(GOOD_JSON + "\n" * 50, "length"),
        completion(f"```\n{GOOD}\n```"),
        completion(GOOD),
    ],
    ids=range(8),
)
def test_a_rewrite_is_found_however_it_is_wrapped(server, run, body):
    server.script = [Reply(body)]
    assert texts(run()) == [GOOD] and len(server.requests) == 1


@pytest.mark.parametrize(
    ("content", "finish", "reason"),
    [
        ("", "stop", "empty"),
        (None, "stop", "empty"),
        (None, "content_filter", "refused"),
        (GOOD_JSON[:-4], "length", "cut off"),
        ("The ham is salty", "length", "cut off"),
        ('{"rewrite": ["The ham is salty ."]}', "stop", "not the JSON asked for"),
        ('{"rewrite": "The ham is salty \\ud83d"}', "stop", "control characters"),
        ('{"rewrite": "The ham is salty and tough ."}', "stop", "new adjective"),
    ],
)
def test_a_bad_reply_is_a_rejection_and_gets_a_fresh_try(server, run, content, finish, reason):
    server.script = [Reply(completion(content, finish)), rewriting(GOOD)]
    outcome = run()
    assert texts(outcome) == [GOOD] and outcome.rejected == {reason: 1}


def test_a_sentence_that_the_content_filter_refuses_does_not_stop_the_job(server, run):
    server.script = [failure(400, "Content Exists Risk")]
    assert run(tries=1).rejected == {"refused": 1}


def test_fresh_tries_are_bounded_and_are_not_paid_for_again(server, run):
    server.script = [rewriting("The jam is salty .")] * 9
    for _ in range(2):
        outcome = run()
        assert (len(server.requests), outcome.missing, outcome.rejected) == (3, {"normalize": 1}, {"lost a term": 3})
    run(tries=4)
    assert len(server.requests) == 4


def test_passing_failures_are_retried_and_cost_no_try(server, run, monkeypatch):
    monkeypatch.setenv("ASQP_API_TIMEOUT", "2")
    held = threading.Event()
    server.script = [failure(429, Retry_After="0.3"), failure(500), Reply("<html>", 503), Reply("", wait=held)]
    server.script += [Reply("\n\n"), Reply('{"choices": []}'), rewriting(GOOD)]
    assert texts(run(tries=1)) == [GOOD]
    held.set()
    assert server.requests[1]["at"] - server.requests[0]["at"] >= 0.3


@pytest.mark.parametrize(
    ("script", "message"),
    [
        ([failure(401, f"Bad key {API_KEY[:9]}***")], r"refused the key \(401\). Set OPENAI_API_KEY"),
        ([failure(402)], "no balance"),
        ([failure(404, "no such model")], "404: 'no such model'. Check the model's name"),
        ([failure(400, f"header was {API_KEY}")], r"400: 'header was \[key\]'"),
        ([failure(429, Retry_After="86400")], "a wait of 86400 s"),
        ([failure(503)] * 7, r"keeps failing \(status 503\)"),
    ],
)
def test_a_final_failure_stops_at_once(server, run, sample, monkeypatch, script, message):
    monkeypatch.setenv("ASQP_API_CONCURRENCY", "1")
    server.script = [None, *script]
    with pytest.raises(InputError, match=message) as error:
        run(sample.train[:20])
    assert len(server.requests) == 1 + len(script) and API_KEY[:9] not in str(error.value)
    assert len(run(sample.train[:20]).accepted) == 20 and len(server.requests) == 20 + len(script)


def test_requests_overlap_up_to_the_bound_and_a_repeated_sentence_is_sent_once(server, run, sample, monkeypatch):
    monkeypatch.setenv("ASQP_API_CONCURRENCY", "3")
    server.wait = 0.3
    relabelled = Example(HAM.text, HAM.quads[:1])
    assert len(run([HAM, relabelled, HAM, *sample.train[:10]]).accepted) == 13
    assert (len(server.requests), server.most_running) == (11, 3)


def test_the_attack_asks_for_a_third_probe_only_if_one_fails(server, run):
    server.script = [rewriting("")]
    assert len(run(mode="attack", tries=1).accepted) == 2 and len(server.requests) == 3
    assert len(run([Example("Tough ham .", HAM.quads[1:])], "attack").accepted) == 2 and len(server.requests) == 5


@pytest.mark.parametrize(
    ("model", "environment", "message"),
    [
        ("tutor", {"OPENAI_API_KEY": API_KEY}, "OPENAI_BASE_URL is not set"),
        ("tutor", {"OPENAI_BASE_URL": f"127.0.0.1:1/{API_KEY}"}, "not set to an http or https address"),
        ("tutor", {"OPENAI_BASE_URL": "http://127.0.0.1:1", "OPENAI_API_KEY": f"{API_KEY}\n2"}, "not set to a key"),
        ("tutor", {"OPENAI_BASE_URL": "http://127.0.0.1:1", "ASQP_API_TIMEOUT": "soon"}, "'soon' is not allowed"),
        ("deepseek-flash", {"OPENAI_API_KEY": API_KEY}, "DEEPSEEK_API_KEY is not set"),
    ],
)
def test_a_bad_environment_is_named_before_any_request(monkeypatch, model, environment, message):
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=message) as error:
        endpoint.Endpoint(model)
    assert API_KEY not in str(error.value)


def test_seeds_fractions_and_ablations_share_requests_as_the_dry_run_foretells(server, plan_of, tmp_path, sample):
    base = "base: {dataset: sample, teacher: 'api:tutor', attack: 'api:tutor', eval_limit: 5}"
    plan = plan_of(f"{base}\naxes: {{augment: [none, hard, normal, bisada], fraction: [0.02, 0.05], tau: [12, 15]}}")
    foretold = Rewrites(plan, tmp_path / "runs").cost()
    assert not server.requests and not (tmp_path / "runs").exists()
    Preparation(plan, open_store(tmp_path / "runs"))
    sent = [json.dumps(request["messages"]) for request in server.requests]
    assert len(sent) == len(set(sent)) == foretold.requests
    assert foretold.requests_at_most == 3 * (foretold.requests + 5)
    characters = sum(len(message["content"]) for request in server.requests for message in request["messages"])
    assert foretold.input_tokens == pytest.approx(characters / 4, abs=1)
    assert not any(Rewrites(plan, tmp_path / "runs").cost())


@pytest.mark.slow
@pytest.mark.parametrize(("how", "again"), [(signal.SIGKILL, 1), (signal.SIGINT, 0)])
def test_an_interrupted_job_keeps_its_replies_and_its_output_is_a_teacher(server, tmp_path, tiny_data, how, again):
    """Only a kill loses the reply that is under way."""
    held = threading.Event()
    server.script = [None, None, Reply(completion("I say : " + "?"), wait=held)]
    start = ["rewrite", tiny_data / "train.jsonl", "--mode", "normal"]
    arguments = [*start, "--teacher", "api:tutor", "--workdir", tmp_path / "runs", "--tries", "1"]
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ASQP_API_CONCURRENCY", "1")
        process = subprocess.Popen(
            [sys.executable, "-m", "asqp", *map(str, arguments)],
            stderr=subprocess.DEVNULL,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
        )
    while len(server.requests) < 3 and process.poll() is None:
        time.sleep(0.02)
    process.send_signal(how)
    time.sleep(1)
    held.set()
    assert process.wait(30) in (130, -signal.SIGKILL) and len(server.requests) == 3

    assert asqp(*arguments, "--dry-run").stdout.startswith(f"{9 + again} requests")
    done = asqp(*arguments, "--rejected", tmp_path / "rejected.jsonl")
    assert len(server.requests) == 12 + again and f"rewriting: {9 + again}/{9 + again}" in done.stderr
    rejected = [json.loads(line) for line in (tmp_path / "rejected.jsonl").read_text().splitlines()]
    assert [(row["text"], row["reason"]) for row in rejected] == [("I say : ?", "lost a term")] * (1 - again)
    (tmp_path / "r.jsonl").write_text(done.stdout)
    assert asqp(*start, "--teacher", f"file:{tmp_path}/r.jsonl").stdout == done.stdout


def test_a_reply_that_echoes_the_key_is_stored_without_it(server, run, tmp_path):
    server.script = [rewriting(f"The ham is salty , {API_KEY} .")]
    run()
    assert b"[key]" in stored_bytes(tmp_path) and API_KEY.encode() not in stored_bytes(tmp_path)


def test_a_placeholder_key_is_left_in_a_reply(server, run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "something")
    server.script = [rewriting("Salty ham is something .")]
    assert texts(run()) == ["Salty ham is something ."]


def test_stored_replies_need_no_endpoint(server, run, tmp_path, monkeypatch):
    first = texts(run())
    monkeypatch.delenv("OPENAI_BASE_URL")
    assert texts(run()) == first
    assert cost([Want(HAM, "bisada", load_teacher("api:tutor", workdir=tmp_path), 15, Gate())]).requests == 1
