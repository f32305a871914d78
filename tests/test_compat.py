"""Programs that were written for release 0.4.0. They import from its paths alone."""

import inspect
import io
import json
import pickle
import re
import subprocess
import sys
import time
from contextlib import closing
from functools import partial
from importlib import import_module
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

import pytest

from asqp.compat import table
from asqp.compat.aliases import located


def released_names():
    modules = {}
    for line in Path(__file__).with_name("names_0.4.0.txt").read_text().splitlines():
        if line.startswith("asqp"):
            names = modules[line] = {}
        elif line.startswith(" "):
            name, is_callable, parameters = line.strip().removesuffix(")").partition("(")
            names[name] = parameters.replace(",", " ").split() if is_callable else None
    return modules


RELEASED = released_names()


def has_attribute(cls, name):
    """Whether instances have it: from the class, as a field, or because a method sets it."""
    if hasattr(cls, name) or any(name in inspect.get_annotations(base) for base in cls.__mro__):
        return True
    sources = [inspect.getsource(base) for base in cls.__mro__ if base.__module__.startswith("asqp.")]
    return bool(re.search(rf"\bself\.{name}\b(: [^=\n]+|(, [\w.]+)*) = ", "".join(sources)))


def parameters_of(function, is_method):
    """In the notation of the file of names, under the names of 0.4.0."""
    function = getattr(function, "callback", function)
    renamed = table.KEYWORDS.get(function.__module__.removeprefix("asqp."), {}).get(function.__qualname__, {})
    old_name, found = {new: old for old, new in renamed.items()}, []
    for each in list(inspect.signature(function).parameters.values())[is_method:]:
        if each.kind == each.KEYWORD_ONLY and not any(name.startswith("*") for name in found):
            found.append("*")
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        found.append(stars + old_name.get(each.name, each.name) + "=" * (each.default is not each.empty))
    return found


def accepts(new, old):
    """Whether every call that suits the parameters `old` suits `new`."""

    def positional(parameters):
        return re.sub(r"\*.*|=", "", " ".join(parameters)).split()

    return (
        positional(new)[: len(positional(old))] == positional(old)
        and all(name in new or f"{name}=" in new or name == "*" for name in old)
        and all(name in old or name.endswith("=") or name.startswith("*") for name in new)
    )


@pytest.mark.parametrize("new", ["b a", "a c", "a b", "a b= c", "a * b=", "a"])
def test_a_signature_that_would_break_a_call_is_noticed(new):
    assert accepts(["a=", "b=", "c=", "*", "d="], ["a", "b="])
    assert not accepts(new.split(), ["a", "b="])


@pytest.mark.filterwarnings("error:::asqp")
def test_every_name_and_signature_is_there():
    faults = []
    for path, names in RELEASED.items():
        module = import_module(path)
        for name, old in names.items():
            outer, _, last = name.rpartition(".")
            owner = getattr(module, outer, None) if outer else module
            if owner is None or not (has_attribute if outer and old is None else hasattr)(owner, last):
                faults.append(f"{path}.{name} is missing")
            elif old is not None:
                is_method = bool(outer) and inspect.isfunction(inspect.getattr_static(owner, last))
                if not accepts(new := parameters_of(getattr(owner, last), is_method), old):
                    faults.append(f"{path}.{name} took {old} and takes {new}")
    assert not faults, "\n".join(faults)
    assert sum(map(len, RELEASED.values())) > 1500


def test_the_table_holds_only_what_was_released_and_all_of_it_exists():
    assert {f"asqp.{name}" for name in (*table.PACKAGES, *table.MODULES)} <= set(RELEASED)
    for module, names in table.NAMES.items():
        assert set(names) <= set(RELEASED[f"asqp.{module}"])
        assert all(located(path) is not None for path in names.values())


def test_importing_an_old_path_is_light_and_silent():
    program = """
import sys
import asqp
assert not {"pydantic", "asqp.compat.jobs"} & set(sys.modules)
import asqp.settings, asqp.sweep.plan, asqp.sweep.launch, asqp.sweep.job, asqp.sweep.crew, asqp.cluster.local
from asqp.sweep.store import *
from asqp.sweep.prepare import *
from asqp.sweep.dispatch import *
from asqp.sweep.attempt import *
from asqp.targets.orders import *
from asqp.cluster.local import local_ray
assert Store is asqp.sweep.store.Store and END == 1.0 and "ilo-max" in STRATEGIES and is_late
assert asqp.sweep.grid.Cell and asqp.sweep.plan.__name__ == "asqp.sweep.plan"
assert not {"torch", "ray"} & set(sys.modules)
"""
    done = subprocess.run([sys.executable, "-W", "error", "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")


def test_an_old_module_behaves_as_a_real_one():
    from asqp.sweep import placement
    from asqp.sweep.hardware import Share

    from asqp import hardware, settings
    from asqp.scheduling import placement as successor

    assert Share is hardware.Allocation
    assert pickle.loads(b"casqp.sweep.hardware\nShare\n(I1\nI0\nI2\ntR.") == Share(1, 0, 2)
    assert pickle.loads(pickle.dumps(settings.Settings(lr=0.5))).lr == 0.5
    assert {"Share", "share_for", "local_hardware"} <= set(dir(import_module("asqp.sweep.hardware")))
    before = placement.MOST_WAITING
    with mock.patch("asqp.sweep.placement.MOST_WAITING", 3):
        assert successor.MOST_WAITING == placement.MOST_WAITING == 3
    assert before == successor.MOST_WAITING
    for path in "asqp.sweep", "asqp.sweep.plan", "asqp.targets.orders":
        assert not hasattr(import_module(path), "nothing")
    with pytest.raises(ModuleNotFoundError):
        import_module("asqp.sweep.nothing")


def test_a_template_with_the_old_methods_writes_and_reads():
    from asqp.data.quads import Quad
    from asqp.targets.templates import Labelled, Template

    class Slashes(Template):
        def _write(self, values, order):
            return " / ".join(values[element] for element in ("at", "ac", "ot", "sp"))

        def _readings(self, text):
            yield dict(zip(("at", "ac", "ot", "sp"), text.split(" / "), strict=True))

    class Bracketed(Labelled):
        def _write(self, values, order):
            return f"<{super()._write(values, order)}>"

        def _readings(self, text):
            return super()._readings(text[1:-1])

    quad = Quad("soup", "food quality", "cold", "negative")
    for template, start in (Slashes(), "soup / food"), (Bracketed("markers"), "<[AT] soup"):
        assert (text := template.write([quad], "at-ot-ac-sp")).startswith(start)
        assert template.read(text) == [quad]
    with pytest.raises(TypeError, match="abstract"):
        type("Empty", (Template,), {})()


@pytest.fixture
def sweep(tmp_path, tiny_t5, tiny_data):
    """Gives the parts of a launch. A run has 2 epochs of 2 updates."""
    from asqp.sweep.hardware import Hardware
    from asqp.sweep.job import Workplace
    from asqp.sweep.plan import make_plan
    from asqp.sweep.prepare import Preparation
    from asqp.sweep.schedule import Schedule
    from asqp.sweep.store import Store
    from asqp.sweep.sweep_file import load_sweep

    def parts(seeds=(1,), **settings):
        base = {"dataset": str(tiny_data), "backbone": str(tiny_t5), "recipe": "fast", "epochs": 2, "batch_size": 6}
        base |= {"lr": 0.01, "eval_limit": 1, "attack": "none"} | settings
        (path := tmp_path / "old.yaml").write_text(json.dumps({"name": "old", "base": base, "seeds": seeds}))
        plan, store = make_plan(load_sweep(path, 0)), Store(workdir=tmp_path / "runs")
        logs = store.sweep_folder("old") / "logs"
        return SimpleNamespace(
            plan=plan,
            store=store,
            logs=logs,
            hardware=Hardware(1, 0, 8 * 10**9),
            schedule=Schedule(plan, store.records(run.key for run in plan.runs)),
            place=Workplace(workdir=store.workdir, logs=logs, threads=1, gpu=False),
            prepare=lambda: Preparation(plan, store),
        )

    return parts


def test_a_job_is_prepared_sent_and_run(sweep):
    from asqp.sweep import worker
    from asqp.sweep.checkpoints import read_checkpoint
    from asqp.sweep.job import Job

    s = sweep(order="dlo", top_k=2, votes=True, fraction=0.25)
    preparation, (run,) = s.prepare(), s.plan.runs
    job = Job.model_validate_json(preparation.job(s.schedule.take()).model_dump_json())
    assert (job.training_key, job.evaluations[run.key].views) == (run.training_key, 2)
    rows = s.store.rows(job.train)
    with pytest.raises(RuntimeError, match="could not be scored"):
        worker.training_orders(job.model_copy(update={"scorer": None}), rows, s.store, s.place)

    scorings = preparation.scorings([run], slots=2)
    assert [scoring.key for scoring in scorings] == [job.scorer_key] * 2
    for scoring in scorings:
        worker.run_scoring(scoring=pickle.loads(pickle.dumps(scoring)), place=s.place)
    assert len(s.store.order_scores(job.scorer_key)) == len(rows)
    orders = worker.training_orders(job=job, rows=rows, store=s.store, place=s.place)

    shares = []
    spent = worker.run_job(job=job, place=s.place, report=shares.append)
    assert spent.trained == pytest.approx(1) and shares[-1] == 1
    assert s.store.measurements(run.key)[1.0]["orders"] == dict.fromkeys(orders[0], len(rows))
    assert all("confidence" in row for row in s.store.predictions(run.key))
    assert read_checkpoint(s.store.training_folder(job.training_key) / "at-1.0.pt")["weights"]


def test_checkpoints_are_taken_of_a_trainer(sweep, tiny_t5):
    import torch
    from asqp.sweep.checkpoints import Checkpoints, read_checkpoint
    from asqp.sweep.job import Spent

    from asqp.data.quads import Example
    from asqp.model.load import load
    from asqp.model.predict import Method, predict
    from asqp.model.train import Trainer
    from asqp.targets.templates import template_for

    s, notes, spent = sweep(), [], Spent()
    job = s.prepare().job(s.schedule.take()).model_copy(update={"checkpoint_minutes": 0})
    examples, order = list(map(Example.from_json, s.store.rows(job.train))), job.settings.order

    def begun():
        backbone = load(str(tiny_t5), device="cpu")
        codec = backbone.codec(template_for("markers", order), job.categories, True)
        trainer = Trainer(backbone, codec, job.settings, 1, examples, [(order,)] * len(examples))
        return trainer, codec, Checkpoints(store=s.store, job=job, trainer=trainer, spent=spent, note=notes.append)

    first, codec, checkpoints = begun()
    first.train(checkpoints.step_of(share=0.25))
    checkpoints.save_share(0.25)
    first.train(2)
    checkpoints.end_epoch()
    assert (s.store.checkpoints(job.training_key), s.store.step_checkpoints(job.training_key)) == ([0.25], [2])
    assert spent.saved_bytes > 0
    assert len(predict(first.backbone, codec, ["good soup"], method=Method([order]))) == 1

    second, _, checkpoints = begun()
    checkpoints.resume(share=1.0)
    torch.testing.assert_close(second.state()["weights"], first.state()["weights"], rtol=0, atol=0)

    (damaged := s.store.step_checkpoint(job.training_key, 2)).write_bytes(b"half")
    assert read_checkpoint(damaged) is None
    third, _, checkpoints = begun()
    checkpoints.resume(1.0)
    assert (third.progress.step, notes) == (1, ["step-2.pt is damaged. What it held is trained again."])


def test_rewrites_are_written_once(sweep):
    from asqp.sweep.job import Writing
    from asqp.sweep.rewrites import Rewrites
    from asqp.sweep.writing import rewriting_for, run_writing

    from asqp.rewrite.gate import Gate

    s = sweep(attack="rules", eval_limit=4)
    rewrites = Rewrites(s.plan, s.store.workdir)
    (planned,) = rewrites.unwritten()
    writing = Writing(
        key=planned.key, rows=planned.rows, mode="attack", teacher="rules", tau=0, gate="full", fluency=None
    )
    run_writing(writing=writing, place=s.place)
    assert writing == planned and rewrites.unwritten() == []
    assert rewriting_for(writing=writing, store=s.store, gate=Gate("full")).accepted


def test_the_checks_before_a_launch_and_their_old_keywords(sweep, tiny_t5, tmp_path, monkeypatch):
    from asqp.cluster.suspects import Suspects
    from asqp.sweep.attempt import attempt, is_late, sees
    from asqp.sweep.hardware import Share
    from asqp.sweep.origins import ORIGINS_FILE, record_origins
    from asqp.sweep.placement import Admission
    from asqp.sweep.preflight import checked_placement, disk_needed, preflight
    from asqp.sweep.throughput import Throughput

    s = sweep()
    share, placement = preflight(s.schedule, s.store, s.hardware), checked_placement([s.schedule], s.store, s.hardware)
    assert [share] == placement.shares == [placement.share(settings=s.plan.runs[0].cell.settings)] == [Share(1, 0, 1)]
    assert disk_needed(s.schedule, s.store, sizes={}, slots=1) > 0
    record_origins(s.plan, tmp_path, {str(tiny_t5)})
    assert list(json.loads((tmp_path / ORIGINS_FILE).read_text())["backbones"]) == [str(tiny_t5)]

    admission = Admission(s.hardware)
    admission.handed_out(job="a", share=share)
    assert admission.open(shares=[share]) == set()
    admission.started(job="a")
    assert admission.open(shares=[share]) == {share}
    assert not Throughput(s.store).is_measured(share=share)
    assert Suspects(list).to_avoid(job="a", cpu=1, gpu=0) == set()

    late = s.place.model_copy(update={"deadline": 1})
    assert is_late(late) and not is_late(s.place)
    assert attempt(work=list, place=late, log="a.log").kind == "late"
    monkeypatch.setattr(time, "sleep", lambda _: None)
    assert sees(tmp_path / ORIGINS_FILE) and not sees(tmp_path / "none" / ORIGINS_FILE)


def dispatching(s, logbook):
    from asqp.sweep.board import Board
    from asqp.sweep.brake import Brake
    from asqp.sweep.costs import Costs
    from asqp.sweep.dispatch import Dispatcher
    from asqp.sweep.forecast import Forecast
    from asqp.sweep.gauge import Gauge
    from asqp.sweep.placement import Placement
    from asqp.sweep.progress import Display
    from asqp.sweep.throughput import Throughput

    s.said, s.board, s.placement = [], Board(s.logs.parent, s.schedule), Placement(s.plan, s.hardware)
    s.display, s.brake = Display(io.StringIO(), s.said.append), Brake()
    forecast = Forecast(Costs(s.plan.inputs), s.placement, Throughput(s.store))
    s.gauge = Gauge(display=s.display, board=s.board, forecast=forecast, link=lambda: "a link")
    return Dispatcher(s.schedule, s.prepare(), s.store, logbook, s.display, s.logs, gauge=s.gauge, brake=s.brake)


def test_a_program_runs_the_jobs_of_a_dispatcher_itself(sweep):
    from asqp.sweep.attempt import DIED, attempt
    from asqp.sweep.board import Underway
    from asqp.sweep.worker import run_job

    s, logged = sweep(), []
    dispatcher = dispatching(s, SimpleNamespace(log_runs=logged.extend))
    lost = dispatcher.next_job()
    assert (lost.cpu, lost.gpu, dispatcher.idle, dispatcher.next_job()) == (1, 0, False, None)
    dispatcher.ended(training_key=lost.training_key, error=DIED)
    assert s.said[-1].startswith("Trying again (1 of 3)")

    logged.clear()
    while not dispatcher.tick(None) and (job := dispatcher.next_job()):
        dispatcher.placed(key := job.training_key, "here")
        dispatcher.progressed(key, None)
        outcome = attempt(partial(run_job, job, s.place, partial(dispatcher.progressed, key)), s.place, "job.log")
        assert s.gauge.board.underway == {key: Underway(share=1.0, node="here")}
        dispatcher.noted(key, "a note")
        dispatcher.concluded(key, outcome)
        dispatcher.ended(key, outcome.error)
    assert dispatcher.idle and not s.board.underway and s.said[-1].endswith("seed=1: a note")
    assert s.schedule.tally() == {"finished": 1} and logged == list(s.plan.runs)
    s.gauge.read(s.schedule)
    status = json.loads((s.logs.parent / "status.json").read_text())
    assert (status["cells"][0]["runs"][0]["status"], status["links"]["wandb"]) == ("finished", "a link")


@pytest.mark.slow
def test_jobs_and_chores_run_on_ray(sweep):
    from asqp.cluster.local import local_ray
    from asqp.sweep.crew import Crew
    from asqp.sweep.hardware import Share
    from asqp.sweep.launch import run_sweep
    from asqp.sweep.logbook import Logbook
    from asqp.sweep.rewrites import Rewrites

    settings = {"order": "dlo", "top_k": 1, "attack": "rules", "eval_limit": 3, "fraction": 0.25}
    s, share, ended = sweep(**settings), Share(1, 0, 1), {}
    with local_ray(s.hardware, s.logs) as scratch:
        from asqp.cluster.chores import do_all
        from asqp.cluster.trials import run_all, score_all

        (writing,) = (rewrites := Rewrites(s.plan, s.store.workdir)).unwritten()
        assert list(do_all([writing], s.place, share, stop=lambda: True)) == []
        broken = writing.model_copy(update={"key": "broken", "teacher": "nobody"})
        errors = {chore.key: error for chore, error in do_all([writing, broken], s.place, share)}
        assert errors[writing.key] is None and "no such teacher" in errors["broken"] and not rewrites.unwritten()

        preparation = s.prepare()
        scorings = preparation.scorings(s.plan.runs, 2)
        assert list(score_all(scorings, s.place, share)) == [(scoring, None) for scoring in scorings]
        assert scorings and not preparation.scorings(s.plan.runs)

        jobs = [preparation.job(s.schedule.take())]

        class Source:
            idle = property(lambda _: bool(ended))

            def next_job(self):
                return jobs.pop() if jobs else None

            def progressed(self, training_key, share):
                pass

            def ended(self, training_key, error):
                ended[training_key] = error

        run_all(Source(), s.place.model_copy(update={"threads": 2}), share, scratch)
    assert ended == {s.plan.runs[0].training_key: None}
    assert s.store.measurements(s.plan.runs[0].key)[1.0]["threads"] == 2

    s = sweep(**settings | {"fraction": 0.5, "eval_limit": 4})
    (writing,) = (rewrites := Rewrites(s.plan, s.store.workdir)).unwritten()
    with closing(Logbook(s.schedule, s.prepare(), s.store, s.hardware, print)) as logbook:
        dispatcher = dispatching(s, logbook)
        with closing(Crew(s.store, s.logs, s.hardware, None, s.brake, s.display, s.board)) as crew:
            crew.join([s.schedule])
            crew.rewrite([writing.model_copy(update={"key": "again"})])
            assert s.store.document("rewrites", "again") == s.store.document("rewrites", writing.key)
            assert s.prepare().scorings(s.plan.runs)
            crew.score(s.plan.runs, s.prepare(), s.placement)
            assert not s.prepare().scorings(s.plan.runs)
            crew.train(dispatcher, s.placement)
    assert s.schedule.tally() == {"finished": 1} and "ray" in s.board.links
    assert run_sweep(s.plan, s.store.workdir, s.hardware, prune=False) == {"finished": 1}
