import json
import shutil

import pytest
from conftest import ROOT, asqp, write_jsonl

from asqp.errors import InputError
from asqp.hardware import Allocation, Hardware, check_disk
from asqp.scheduling.placement import allocation_for


def cells(plan, *names):
    return [tuple(cell.settings.effective().get(name) for name in names) for cell in plan.runs_of]


def test_settings_without_effect_are_dropped_and_equal_cells_merged(plan_of):
    plan = plan_of("axes: {order: [paraphrase, dlo], top_k: [1, 3], augment: [none, hard], tau: [10, 15]}")
    assert cells(plan, "order", "top_k", "tau") == [
        (order, top_k, tau) for order, top_k in [("paraphrase", None), ("dlo", 1), ("dlo", 3)] for tau in (None, 10, 15)
    ]
    assert len({run.key for run in plan.runs}) == 9 * 5


def test_the_effective_settings_of_a_copy_are_its_own(plan_of):
    (cell,) = plan_of("axes: {order: [dlo], top_k: [3]}").runs_of
    cell.settings.effective()["top_k"] = 5
    assert cell.settings.effective()["top_k"] == 3
    assert "top_k" not in cell.settings.model_copy(update={"order": "paraphrase"}).effective()
    assert cell.settings == cell.settings.model_copy()


def test_overrides_exclude_and_include(plan_of):
    plan = plan_of("""
axes: {order: [paraphrase, ilo], top_k: [1, 10]}
overrides:
  - {when: {order: [paraphrase, gas]}, set: {lr: 3e-4, beams: 2}}
exclude: [{top_k: 1}]
include: [{order: gas, beams: 4}]
baseline: {order: paraphrase}
prune: {rungs: [0.5], never: [{beams: 4}]}
""")
    assert cells(plan, "order", "top_k", "lr", "beams") == [
        ("paraphrase", None, 3e-4, 2),
        ("ilo", 10, 1e-4, 1),
        ("gas", None, 3e-4, 4),
    ]
    assert [(cell.baseline, cell.protected) for cell in plan.runs_of] == [(True, True), (False, False), (False, True)]


def test_a_twin_is_found_when_an_override_follows_augmentation(plan_of):
    plain, augmented = plan_of(
        "axes: {augment: [none, hard]}\noverrides: [{when: {augment: hard}, set: {epochs: 5}}]"
    ).runs_of
    assert (plain.twin, augmented.twin) == (None, plain)


PROFILES = """
base: {dataset: sample, epochs: 20, lr: 0.5}
axes: {beams: [1, 2, 3]}
resources: {gpu: 0.5}
profiles:
  cpu: {base: {epochs: 2}, axes: {fraction: [0.5]}, seeds: [1]}
"""


def test_the_cpu_profile_is_chosen_only_without_a_gpu(plan_of):
    small = plan_of(PROFILES)
    assert cells(small, "epochs", "lr", "beams", "fraction") == [(2, 0.5, 1, 0.5)]
    assert small.spec.resources.gpu is None and "no GPU" in small.notes[0]
    for full in (plan_of(PROFILES, gpus=1), plan_of(PROFILES, profile="full")):
        assert (full.file.profile, len(full.runs)) == ("full", 15)


def test_a_setting_that_is_given_last_is_not_left_without_effect(plan_of):
    text = "axes: {lora: [1, 2], beams: [1, 2]}\nprofiles: {cpu: {base: {lora: 4}}}"
    assert cells(plan_of(f"base: {{dataset: sample}}\n{text}"), "lora", "beams") == [(4, 1), (4, 2)]
    assert cells(plan_of("base: {dataset: sample, steps: 500}", changes=["epochs=1"]), "epochs", "steps") == [(1, None)]


def test_set_wins_over_axes_overrides_and_inclusions(plan_of):
    text = "axes: {lr: [0.1, 0.2]}\noverrides: [{when: {beams: 2}, set: {lr: 0.3}}]\ninclude: [{order: gas, lr: 0.4}]"
    plan = plan_of(text, changes=["lr=5e-1", "beams=[1, 2]", "prune.rungs=[0.5]", "name=other"], seeds="1,2")
    assert cells(plan, "lr", "beams") == [(0.5, 1), (0.5, 2)] * 2
    assert (plan.spec.name, plan.spec.seeds, plan.spec.prune.rungs) == ("other", (1, 2), (0.5,))


def test_a_path_after_set_is_relative_to_the_current_folder(plan_of, tiny_data, monkeypatch):
    monkeypatch.chdir(tiny_data.parent)
    assert cells(plan_of("", changes=[f"dataset={tiny_data.name}"]), "dataset") == [(str(tiny_data.resolve()),)]


def test_aliases_and_merges_work(plan_of):
    plan = plan_of("base: &b {dataset: sample, lr: 1e-3}\ninclude: [{<<: *b, order: gas}]")
    assert cells(plan, "order", "lr") == [("at-ot-ac-sp", 1e-3), ("gas", 1e-3)]


def test_the_fallback_keeps_the_number_of_sentences(plan_of):
    plan = plan_of("base: {}\naxes: {fraction: [0.04, 0.5, 1], augment: [none, hard]}\nfallback_dataset: sample")
    assert cells(plan, "dataset", "fraction") == [("sample", 0.14)] * 2 + [("sample", 1)] * 2
    assert all(cell.twin in plan.runs_of for cell in plan.runs_of if cell.settings.augment == "hard")
    assert "sample in place of rest15" in plan.notes[0]


BOMB = "a: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 10)}]\n" for n in range(1, 10)
)
TEN = list(range(1, 11))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("axis: {}", r":1: axis: there is no key 'axis'. Did you mean 'axes'\?"),
        ("axes:\n  topk: [1]", r":2: axes.topk: .*Did you mean 'top_k'\?"),
        ("axes:\n  top_k:\n    - 1\n    - 30", r":4: axes.top_k: 30 is not allowed: .*1 to 24"),
        ("axes: {order: [dol]}", r"'dol' is not allowed.*paraphrase"),
        ("axes: {augment: [bisda]}", r"Did you mean 'bisada'\?"),
        ("axes: {epochs: [true]}", "True is not allowed"),
        ("axes: {epochs: ['3']}", "'3' is not allowed"),
        ("axes: {lr: [1e999]}", "inf is not allowed"),
        ("axes: {fraction: [0]}", "above 0"),
        ("axes: {top_k: []}", "axes.top_k: the list is empty"),
        ("axes: {top_k: 3}", "Give a list"),
        ("axes: {seed: [1]}", "Put `seeds:` at the top"),
        ("base: {top_k: [1, 3]}", "list them under axes"),
        ("seeds: [1]\nseeds: [2]", r":2: seeds: the key is repeated \(see .*:1"),
        ("seeds: [1, 1]", "each seed once"),
        ("name: ../up", "not a path"),
        ("name: a/b", "not a path"),
        ("name:", "nothing is given"),
        ("name: a\n---\nname: b", "second YAML document"),
        ("axes: {a: [}", ":1: this is not valid YAML"),
        ("seeds: !!python/object/apply:os.getcwd []", "tags"),
        ("seeds: &a [*a]", "refers to nothing"),
        ("seeds: " + "[" * 50_000, "nesting"),
        ("seeds: " + "[" * 30 + "]" * 30, "levels deep"),
        ("#" * 1_000_001, "limit of 1 MB"),
        (BOMB, "once its aliases are expanded"),
        (f"axes: {{top_k: {TEN}, beams: {TEN}, tau: {TEN}, epochs: {TEN}, lora: {TEN}}}", "limit of 100,000 runs"),
        ("axes: {order: [dlo], template: [commas]}", "cannot be told apart"),
        ("axes: {order: [ilo], top_k: [1], template: [commas]}", "cannot be told apart"),
        ("exclude: [{dataset: sample}]", "every cell is excluded"),
        ("overrides: [{when: {order: gas}}]", "both when and set"),
        ("prune: {rungs: [0.5, 0.25]}", "rising order"),
        ("prune: {rungs: [1]}", "below 1"),
        ("resources: {gpu: 2}", "one GPU at most"),
        ("profiles: {big: {base: {epoch: 1}}}", "profiles.big.base.epoch: .*'epochs'"),
        ("base: {dataset: rest-15}", r":1: base.dataset: .*Did you mean 'rest15'\?"),
        ("base: {dataset: rest16}", "ASQP_OFFLINE forbids.*set ASQP_DATA"),
        ("base: {dataset: ~nobody-here/x}", "base.dataset: the path cannot be used"),
        ("axes: {backbone: [./missing]}", "axes.backbone: .*not a folder"),
        ("axes: {backbone: [.]}", "lacks config.json"),
        ("axes: {attack: ['file:missing.jsonl']}", "axes.attack: .*missing.jsonl: cannot be read"),
    ],
    ids=lambda value: value[:40],
)
def test_bad_input_names_its_place_and_cause(plan_of, text, message):
    with pytest.raises(InputError, match=message) as caught:
        plan_of(text)
    assert "sweep.yaml" in str(caught.value)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"changes": ["epoch=1"]}, "--set 'epoch=1': .*Did you mean 'epochs'"),
        ({"changes": ["epochs"]}, "KEY=VALUE"),
        ({"changes": ["epochs=0"]}, "--set 'epochs=0': 0 is not allowed"),
        ({"changes": ["prun.keep=1"]}, "Did you mean 'prune'"),
        ({"seeds": "1,x"}, "--seeds: 'x' is not allowed"),
        ({"profile": "gpu"}, "no profile 'gpu'"),
    ],
)
def test_bad_options_are_named(plan_of, options, message):
    with pytest.raises(InputError, match=message):
        plan_of("", **options)


def keys(plan):
    return plan.runs[0].training_key, plan.runs[0].key


def test_keys_ignore_spelling_and_evaluation_settings_share_a_training(plan_of):
    plain = keys(plan_of(""))
    assert keys(plan_of("name: x\nbase: {dataset: sample, lr: 0.0001, fraction: 1, top_k: 9, tau: 2}")) == plain
    for change in ("beams=2", "attack=none", "eval_limit=5"):
        training, run = keys(plan_of("", changes=[change]))
        assert training == plain[0] and run != plain[1]
    for change in ("lr=0.1", "recipe=fast", "backbone=a/b", "augment=hard", "dropout=0", "seeds=[6]"):
        assert keys(plan_of("", changes=[change]))[0] != plain[0]


def test_keys_follow_content_and_not_paths(plan_of, tmp_path, tiny_data, tiny_t5):
    shutil.copytree(tiny_data, tmp_path / "data")
    shutil.copytree(tiny_t5, tmp_path / "model")
    text = "base: {dataset: data, backbone: model, augment: hard, teacher: 'file:r.jsonl'}"
    write_jsonl(tmp_path / "r.jsonl", [{"source": "a", "kind": "harden", "text": "b"}])
    seen = [keys(plan_of(text))]
    assert keys(plan_of(text, changes=[f"dataset={tiny_data}", f"backbone={tiny_t5}"])) == seen[0]
    for name in ("data/test.jsonl", "data/train.jsonl", "r.jsonl", "model/config.json"):
        path = tmp_path / name
        path.write_text(path.read_text() * 2)
        seen.append(keys(plan_of(text)))
    assert len({run for _, run in seen}) == 5
    assert len({training for training, _ in seen}) == 4 and seen[0][0] == seen[1][0]


def test_released_keys_stay_as_they_are(plan_of):
    """If this fails, every stored result is lost to its sweep. A new setting's default must stay out of the key."""
    plain = plan_of("", changes=["gate=terms"])  # which a sweep that asqp 0.1 began takes by itself
    assert keys(plain) == ("64ac13d231fdb15522f6bfb8", "59895bced10db9693de0c623-7206bb76576f")
    augmented = plan_of(
        "base: {dataset: sample, order: ilo, augment: bisada, recipe: fast, fraction: 0.5, gate: terms}"
    )
    assert keys(augmented) == ("612f90fe8c49d2540dea7942", "ddd602d9e60ea24633547768-7206bb76576f")
    gated = plan_of("base: {dataset: sample, augment: hard, teacher: rules, attack: 'api:m'}")
    assert keys(gated) == ("aeae91cb0e5227a46831b360", "82c929949e49d70767068d4f-3e5027098ff8")


@pytest.mark.parametrize(
    ("resources", "hardware", "runs", "share"),
    [
        ("{}", Hardware(8, 0, 64e9), 100, Allocation(1, 0, 8)),
        ("{}", Hardware(8, 0, 64e9), 2, Allocation(4, 0, 2)),
        ("{}", Hardware(8, 0, 8e9), 100, Allocation(4, 0, 2)),
        ("{}", Hardware(32, 2, 64e9), 100, Allocation(4, 1, 2)),
        ("{gpu: 0.25}", Hardware(12, 2, 64e9), 100, Allocation(1, 0.25, 8)),
        ("{gpu: 0.5, cpu: 4}", Hardware(8, 2, 64e9), 100, Allocation(4, 0.5, 2)),
    ],
)
def test_resources_suit_the_hardware(plan_of, resources, hardware, runs, share):
    assert allocation_for(plan_of(f"resources: {resources}").spec, hardware, runs, 60_000_000) == share


def test_what_the_machine_lacks_is_refused(plan_of, tmp_path):
    for resources, message in (("{gpu: 1}", "has none"), ("{cpu: 3}", "has 2")):
        with pytest.raises(InputError, match=f"sweep.yaml:1: resources: .*{message}"):
            allocation_for(plan_of(f"resources: {resources}").spec, Hardware(2, 0, 8e9), 1, 1)
    with pytest.raises(InputError, match="keep_weights=none"):
        check_disk(tmp_path / "new", 1e18)


def test_the_shipped_sweeps(plan_of):
    text = (ROOT / "sweeps/lowresource.yaml").read_text()
    assert len(plan_of(text, gpus=1, changes=["dataset=sample"]).runs) == 720
    small = plan_of(text)
    assert len(small.spec.seeds) == 2
    for name in ("order", "top_k", "fraction", "augment"):
        assert len(set(cells(small, name)) - {(None,)}) >= 2


def test_a_dry_run_writes_nothing_and_imports_neither_torch_nor_ray(tmp_path, tiny_t5, monkeypatch):
    monkeypatch.setenv("PYTHONPROFILEIMPORTTIME", "1")
    arguments = [ROOT / "sweeps/quickstart.yaml", "--set", f"backbone={tiny_t5}", "--dry-run", "--json"]
    done = asqp(*arguments, script="launch/sweep.py", cwd=tmp_path)
    assert {"cells": 4, "runs": 4, "to_run": 4}.items() <= json.loads(done.stdout).items()
    assert not list(tmp_path.iterdir())
    imported = {line.rpartition("|")[2].strip() for line in (done.stderr + asqp("--help").stderr).splitlines()}
    assert "click" in imported and not {"torch", "ray", "transformers"} & imported


def test_a_name_may_have_accents_in_either_unicode_form(plan_of):
    assert plan_of("name: cafe\u0301").spec.name == "caf\u00e9"


def test_pruning_has_default_rungs_once_it_is_asked_for(plan_of):
    def pruning(text):
        prune = plan_of(text).spec.prune
        return prune.rungs, prune.keep

    assert pruning("prune: {}") == ((0.25, 0.5), 0.5) and pruning("prune: {keep: 0.3}") == ((0.25, 0.5), 0.3)
    assert pruning("") == pruning("prune: null") == pruning("prune: {rungs: []}") == ((), 0.5)
