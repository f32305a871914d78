import pytest
import torch
import utilisation

from asqp.config.spec import Resources
from asqp.errors import InputError
from asqp.executors.avoided_nodes import AvoidedNodes
from asqp.hardware import Allocation, Hardware, Node
from asqp.model import cache, load
from asqp.plan.costs import Costs
from asqp.scheduling.placement import Admission, Placement, allocation_for
from asqp.scheduling.schedule import Schedule
from asqp.store.store import Record

HEAD, SMALL, LARGE = Hardware(0, 0, 8e9), Hardware(4, 1, 64e9), Hardware(32, 4, 256e9)


def cluster(*nodes, grows=False):
    return Hardware(*(sum(getattr(node, name) for node in nodes) for name in ("cpus", "gpus", "memory")), nodes, grows)


def test_resources_follow_the_backbone(tmp_path):
    plan = utilisation.plan_in(
        tmp_path,
        "base: {dataset: sample}\naxes: {backbone: [./t5-base, ./7b]}\n"
        "resources: {gpu: 0.25, overrides: [{when: {backbone: ./7b}, set: {gpu: 1, cpu: 8}}]}",
    )
    placement = Placement(plan, cluster(HEAD, SMALL, LARGE))
    assert [placement.allocation(cell.settings) for cell in plan.runs_of] == [
        Allocation(1, 0.25, 20),
        Allocation(8, 1, 4),
    ]


def test_set_wins_over_the_resources_of_some_cells(plan_of):
    text = "resources: {overrides: [{when: {lora: 0}, set: {gpu: 1, cpu: 8}}]}"
    assert plan_of(text, changes=["resources.gpu=0"]).spec.resources.of({"lora": 0}) == Resources(cpu=8, gpu=0)


def test_a_failed_job_goes_to_another_node_if_one_could_take_it(monkeypatch):
    suspects = AvoidedNodes(lambda: [Node("head", "", HEAD), Node("small", "", SMALL), Node("large", "", LARGE)])
    for _ in range(2):
        assert suspects.to_avoid("a", 1, 1) == set()
        suspects.ended("a", "large", failed=True)
        suspects.ended("b", "gone", failed=True)
    assert [suspects.to_avoid(job, cpu, 1) for job, cpu in [("a", 1), ("a", 8), ("b", 1)]] == [{"large"}, set(), set()]
    assert not suspects.is_stranded("a", 1, 1, ["large"])
    suspects.found_blind("small")
    assert suspects.to_avoid("a", 1, 1) == {"small"} and not suspects.is_stranded("a", 1, 1, ["small"])
    assert suspects.is_stranded("a", 8, 1, ["large"])
    monkeypatch.setattr("asqp.executors.avoided_nodes._BLIND_SECONDS", 0)
    suspects.ended("a", "small", failed=False)
    assert suspects.to_avoid("a", 1, 1) == set()


def test_threads_do_not_change_with_the_number_of_nodes(plan_of):
    spec, node = plan_of("").spec, Hardware(8, 0, 64e9)
    assert [allocation_for(spec, cluster(HEAD, *[node] * n), 4, 10**6) for n in (1, 3)] == [
        Allocation(2, 0, 4),
        Allocation(2, 0, 12),
    ]


def test_what_no_node_has_is_refused_unless_the_cluster_grows(plan_of):
    for resources, nodes, message in [
        ("{cpu: 8}", [SMALL] * 4, "the largest node that could take it has 4"),
        ("{gpu: 1}", [Hardware(4, 0, 8e9)], "the cluster has none"),
        ("{gpu: 0}", [HEAD], "no node of the cluster offers a CPU"),
    ]:
        spec = plan_of(f"resources: {resources}").spec
        with pytest.raises(InputError, match=f"{message}.*--autoscaling"):
            allocation_for(spec, cluster(*nodes), 1, 1)
        assert allocation_for(spec, cluster(*nodes, grows=True), 1, 1).slots == 1
    with pytest.raises(InputError, match="no GPU yet"):
        allocation_for(plan_of("").spec, cluster(HEAD, grows=True), 1, 1)


@pytest.mark.parametrize(
    ("resources", "message"),
    [
        ("{overrides: [{when: {lora: 1}, set: {lr: 1}}]}", "there is no key 'lr'"),
        ("{overrides: [{when: {lora: 1}, set: {gpu: 2}}]}", "one GPU at most"),
        ("{overrides: [{set: {gpu: 1}}]}", "both when and set"),
    ],
)
def test_bad_resources_are_named(plan_of, resources, message):
    with pytest.raises(InputError, match=f"sweep.yaml:1: resources.overrides.*{message}"):
        plan_of(f"resources: {resources}")


def test_a_small_job_does_not_take_what_a_waiting_large_one_needs():
    sizes = quarter, whole, plain = Allocation(1, 0.25, 20), Allocation(8, 1, 4), Allocation(1, 0, 36)
    admission = Admission(cluster(SMALL, LARGE))
    for job in "abcde":
        admission.handed_out(job, whole)
    assert admission.open(sizes) == {plain}
    for job in "abcd":  # the large ones now have all they can use, and the small node is free
        admission.started(job)
    assert admission.open(sizes) == {quarter, whole, plain} and admission.homeless() is None
    admission.ended("a")
    assert admission.open(sizes) == {whole, plain}
    admission.machines = [SMALL]
    assert admission.open(sizes) == {quarter, plain} and admission.homeless() == whole


def test_a_large_job_is_not_handed_out_before_a_more_urgent_small_one():
    sizes = quarter, whole, plain = Allocation(1, 0.25, 20), Allocation(8, 1, 4), Allocation(1, 0, 36)
    admission = Admission(cluster(SMALL, LARGE))
    assert admission.open(sizes, {quarter: (1,), whole: (2,), plain: (0,)}.get) == {quarter, plain}
    assert admission.open(sizes, {quarter: (2,), whole: (1,), plain: (0,)}.get) == {quarter, whole, plain}


def test_long_runs_start_first_and_a_rung_holds_up_no_other_stratum(tmp_path):
    text = "base: {dataset: sample, order: dlo}\nseeds: [1]\naxes: {backbone: [./t5-base, ./t5-large], top_k: [1, 9]}\n"

    def order(text):
        plan = utilisation.plan_in(tmp_path, text)
        schedule, costs = Schedule(plan, {run.key: Record() for run in plan.runs}), Costs(plan.inputs)
        schedule.arrange(lambda run: costs.of(run.cell.settings).train, lambda run: None)
        return [(s.backbone[5:], s.top_k) for s in (job.runs[0].cell.settings for job in iter(schedule.take, None))]

    assert order(text) == [("large", 9), ("base", 9), ("large", 1), ("base", 1)]
    assert order(text + "prune: {rungs: [0.5]}") == [("large", 9), ("large", 1), ("base", 9), ("base", 1)]


@pytest.mark.parametrize("scenario", list(utilisation.SCENARIOS)[1::2])
def test_64_simulated_gpus_stay_busy(tmp_path, scenario):
    assert utilisation.simulate(utilisation.plan_in(tmp_path, utilisation.SCENARIOS[scenario]), 64, 0).busy >= 0.9


@pytest.mark.parametrize("frozen", [False, True])
def test_a_model_is_read_once_and_no_run_sees_anothers_weights(tiny_t5, monkeypatch, frozen):
    reads, kept = [], cache.ModelCache()
    monkeypatch.setattr(cache, "read_model", lambda *what: reads.append(what) or load.read_model(*what))
    used = kept.backbone(str(tiny_t5), None, "cpu", frozen)
    used.define_token(5, [6, 7])
    if frozen:
        used.add_lora(2)
    with torch.no_grad():
        for weight in filter(lambda weight: weight.requires_grad, used.model.parameters()):
            weight += 1
    again, fresh = kept.backbone(str(tiny_t5), None, "cpu", frozen).model, load.load(str(tiny_t5)).model
    assert len(reads) == 1 and again.lm_head.weight is again.shared.weight
    torch.testing.assert_close(again.state_dict(), fresh.state_dict(), rtol=0, atol=0)
    assert all(weight.requires_grad for weight in again.parameters())
    assert kept.backbone(str(tiny_t5), 0.3, "cpu", frozen).model.config.dropout_rate == 0.3
