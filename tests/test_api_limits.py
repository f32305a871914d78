"""Endpoints that refuse a parameter, or limit the rate of requests."""

import json
import threading
import time
from concurrent.futures import CancelledError

import pytest
from chat_server import Reply, failure

from asqp.data.quads import Example
from asqp.errors import InputError
from asqp.rewrite.api import throttle
from asqp.rewrite.api.endpoint import Endpoint
from asqp.rewrite.api.fetch import Want, fetch
from asqp.rewrite.api.prompts import messages
from asqp.rewrite.api.teacher import ApiTeacher
from asqp.rewrite.augment import rewrite_all
from asqp.rewrite.gate import Gate

DISHES = [Example(f"Dish {number} had the wrong temperature .") for number in range(24)]
OPTIONAL = {"max_tokens", "max_completion_tokens", "temperature", "response_format"}


def accepted(workdir):
    teacher = ApiTeacher("tutor", workdir, tries=1)
    fetch(Want(dish, "normal", teacher, 15, Gate("terms")) for dish in DISHES)
    return len(rewrite_all(DISHES, "normal", teacher, gate=Gate("terms")).accepted)


REFUSALS = {
    "max_tokens": failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
    "max_completion_tokens": Reply(json.dumps({"detail": [{"loc": ["body", "max_completion_tokens"]}]}), 422),
    "temperature": Reply(json.dumps({"error": {"message": "Only 1 is supported.", "param": "temperature"}}), 400),
    "response_format": Reply(json.dumps({"error": "'response_format.type' must be 'json_schema' or 'text'"}), 400),
}


@pytest.mark.parametrize(
    ("refused", "left"),
    [
        (["max_tokens"], {"max_completion_tokens", "temperature", "response_format"}),
        (["temperature"], {"max_tokens", "response_format"}),
        (["response_format"], {"max_tokens", "temperature"}),
        (list(REFUSALS), set()),
    ],
)
def test_only_the_refused_parameters_are_left_out_and_that_is_remembered(server, tmp_path, refused, left):
    server.answer = lambda request: next((REFUSALS[name] for name in refused if name in request), None)
    assert accepted(tmp_path) == len(DISHES) and len(server.requests) <= len(DISHES) + 8 * len(refused)
    stored = [json.loads(path.read_text())["parameters"] for path in tmp_path.rglob("*.json")]
    assert server.requests[-1].keys() & OPTIONAL == left and all(sent.keys() == left for sent in stored)


def test_an_error_that_goes_on_naming_parameters_is_final(server, tmp_path, monkeypatch):
    monkeypatch.setenv("ASQP_API_CONCURRENCY", "1")
    server.answer = lambda _: failure(400, "max_tokens, temperature, response_format")
    with pytest.raises(InputError, match="answered 400"):
        accepted(tmp_path)
    assert len(server.requests) == 5


def test_the_retired_model_is_named_as_such(server, tmp_path):
    server.script = [failure(400, "Model Not Exist")]
    with pytest.raises(InputError, match=r"retired that model\. Use api:deepseek-flash"):
        list(ApiTeacher("deepseek-chat", tmp_path).candidates(DISHES[0], "normalize"))


class Clock(threading.Event):
    """A time that passes by being waited for."""

    now = 0.0

    def __call__(self):
        return self.now

    def wait(self, timeout=None):
        self.now += timeout and timeout + 1e-9
        return self.is_set()


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr("asqp.rewrite.api.endpoint.Throttle", lambda: throttle.Throttle(clock))
    return clock


def test_a_limit_by_the_minute_is_outlasted_and_then_kept_to(server, clock):
    """The server takes 20 requests in each minute, and answers in a tenth of a second."""
    served = []

    def answer(_):
        clock.now += 0.1
        if sum(at // 60 == clock.now // 60 for at in served) == 20:
            return failure(429)
        return served.append(clock.now)

    server.answer, endpoint = answer, Endpoint("tutor")
    for _ in range(60):
        assert "I say" in endpoint.complete(messages(DISHES[0], "normalize"), 100, clock)["content"]
    assert served[19] < 3 and served[39] - served[20] > 40 and clock.now < 200
    assert len(server.requests) - 60 < 15


def test_a_limit_that_does_not_end_is_named_after_five_minutes(server, clock):
    server.answer = lambda _: failure(429)
    with pytest.raises(InputError, match=r"refused every request for over 5 minutes \(status 429\)"):
        Endpoint("tutor").complete(messages(DISHES[0], "normalize"), 100, clock)
    assert 300 < clock.now < 340 and len(server.requests) < 20


def test_the_pace_comes_back_after_a_passing_limit(clock):
    pace = throttle.Throttle(clock)
    pace.served(pace.wait(clock))
    while clock.now < 60:
        pace.refused(pace.wait(clock))
    times = []
    for _ in range(200):
        times.append(pace.wait(clock))
        pace.served(times[-1])
    assert times[1] - times[0] > 10 and times[-1] - times[-2] < 1 and clock.now < 480


def test_requests_that_were_under_way_together_count_as_one_refusal_and_an_interrupt_ends_the_pause(clock):
    pace = throttle.Throttle(clock)
    under_way = [pace.wait(clock) for _ in range(8)]
    clock.now = 1.0
    assert all(pace.refused(sent) for sent in under_way) and pace.wait(clock) == pytest.approx(1.5)
    clock.set()
    with pytest.raises(CancelledError):
        pace.wait(clock)


def test_all_threads_pause_together(server, tmp_path, monkeypatch):
    """The first 17 requests are refused. After those under way, they go out one at a time."""
    monkeypatch.setattr(throttle, "_FIRST_PAUSE", 0.02)
    monkeypatch.setattr(throttle, "_LONGEST_PAUSE", 0.02)
    monkeypatch.setattr(throttle, "_LONGEST_INTERVAL", 0.0)
    server.script, began = [failure(429)] * 17, time.monotonic()
    assert accepted(tmp_path) == len(DISHES) and len(server.requests) == len(DISHES) + 17
    assert server.requests[17]["at"] - began >= 9 * 0.02
