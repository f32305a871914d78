"""How busy the real scheduling logic keeps the GPUs, in simulated time.

    python benchmarks/utilisation.py [--gpus 256 --median-seconds 12 --launcher-ms 10 --handover-seconds 0.2]

The plan, the pruner, the order of the runs and the admission of jobs are the launcher's own. Ray is replaced by first
fit. A job takes its estimated time, off by a random factor that the scheduler does not know. The launcher
starts one job at a time, and benchmarks/scheduling.py measures how long it takes for each.
"""

import argparse
import heapq
import json
import random
import tempfile
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

from asqp.config.sweep_file import load_sweep
from asqp.hardware import Allocation, Hardware
from asqp.plan.costs import Costs
from asqp.plan.plan import Plan, Segment, make_plan
from asqp.scheduling.forecast import Forecast
from asqp.scheduling.placement import Admission, Placement
from asqp.scheduling.schedule import Schedule
from asqp.scheduling.throughput import Throughput
from asqp.store import open_store
from asqp.store.store import END, Record

CONFIGS: dict[str, dict[str, Any]] = {
    "t5-base": {"is_encoder_decoder": True, "d_model": 768, "d_ff": 3072, "num_layers": 12},
    "t5-large": {"is_encoder_decoder": True, "d_model": 1024, "d_ff": 4096, "num_layers": 24},
    "7b": {"architectures": ["Qwen2ForCausalLM"], "hidden_size": 3584, "num_hidden_layers": 28}
    | {"intermediate_size": 18944, "vocab_size": 152064, "num_attention_heads": 28, "num_key_value_heads": 4},
}
_GRID = """
base: {dataset: sample, attack: none}
axes:
  order: [dlo, ilo]
  top_k: [1, 3, 5, 10, 15]
  fraction: [0.1, 0.25, 0.5, 0.75, 1]
  augment: [none, hard, normal, bisada]
  backbone: [./t5-base, %s]
baseline: {order: dlo, top_k: 1, augment: none}
"""
_PRUNE = "prune: {rungs: [0.25, 0.5], keep: 0.5}\n"
_MIXED = "resources: {gpu: 0.25, cpu: 1, overrides: [{when: {backbone: ./7b}, set: {gpu: 1, cpu: 4}}]}\n"
SCENARIOS = {
    "one GPU each, no pruning": _GRID % "./t5-large",
    "one GPU each, two rungs": _GRID % "./t5-large" + _PRUNE,
    "T5 on quarters and 7B on whole GPUs, no pruning": _GRID % "./7b" + _MIXED,
    "T5 on quarters and 7B on whole GPUs, two rungs": _GRID % "./7b" + _MIXED + _PRUNE,
}
#: Between a job's end and the start of the next on its GPU, which counts as idle.
HANDOVER_SECONDS = 1.0
#: The spread of the logarithm of a run's true time over its estimate.
NOISE = 0.3


class Result(NamedTuple):
    #: The share of all GPU time, from the first job's start to the last one's end, that jobs held.
    busy: float
    hours: float
    most_paused: int
    #: The longest run over the shortest.
    unevenness: float


def plan_in(folder: Path, text: str) -> Plan:
    """On models that have a configuration and no weights."""
    for name, config in CONFIGS.items():
        (folder / name).mkdir(exist_ok=True)
        for file in ("config.json", "model.safetensors", "tokenizer.json"):
            (folder / name / file).write_text(json.dumps(config))
    (folder / "sweep.yaml").write_text(f"name: simulated\n{text}")
    return make_plan(load_sweep(folder / "sweep.yaml", 1))


def simulate(
    plan: Plan,
    gpus: int,
    seed: int,
    median_seconds: float | None = None,
    launcher_seconds: float = 0,
    handover_seconds: float = HANDOVER_SECONDS,
) -> Result:
    node, chance = Hardware(64, 8, 10**12), random.Random(seed)
    hardware = Hardware(8 * gpus, gpus, 10**12, (node,) * (gpus // 8))
    placement, admission = Placement(plan, hardware), Admission(hardware)
    forecast = Forecast(Costs(plan.inputs), placement, Throughput(open_store(plan.file.path.parent)))
    schedule = Schedule(plan, {run.key: Record() for run in plan.runs})
    schedule.arrange(forecast.length, lambda run: placement.allocation(run.cell.settings))
    lengths = {run.training_key: forecast.length(run) * chance.lognormvariate(0, NOISE) for run in plan.runs}
    scale = median_seconds / median(lengths.values()) if median_seconds else 1
    lengths, launcher_free = {key: scale * seconds for key, seconds in lengths.items()}, 0.0
    skill = {cell: chance.gauss(40, 3) for cell in plan.runs_of}

    free, now, held, most_paused = [1.0] * gpus, 0.0, 0.0, 0
    reached: dict[str, float] = {}
    waiting: list[tuple[Segment, Allocation]] = []
    running: list[tuple[float, str, Segment, Allocation, int]] = []
    while True:
        while True:
            while segment := schedule.take(admission.open(placement.allocations, schedule.urgency)):
                waiting.append((segment, share := placement.allocation(segment.runs[0].cell.settings)))
                admission.handed_out(segment.training_key, share)
            fits = ((n, gpu) for n, (_, share) in enumerate(waiting) for gpu in range(gpus) if free[gpu] >= share.gpu)
            if (fit := next(fits, None)) is None:
                break
            (segment, share), gpu = waiting.pop(fit[0]), fit[1]
            admission.started(key := segment.training_key)
            seconds = lengths[key] * (segment.stop - reached.pop(key, 0))
            free[gpu], held = free[gpu] - share.gpu, held + seconds * share.gpu
            launcher_free = max(launcher_free, now) + launcher_seconds
            heapq.heappush(running, (launcher_free + handover_seconds + seconds, key, segment, share, gpu))
        if not running:
            break
        now, key, segment, share, gpu = heapq.heappop(running)
        free[gpu], reached[key] = free[gpu] + share.gpu, segment.stop
        admission.ended(key)
        records = {}
        for run in segment.runs:
            scores = {rung: chance.gauss(skill[run.cell], 2) for rung in schedule.prune.rungs if rung <= segment.stop}
            final = chance.gauss(skill[run.cell], 2) if segment.stop == END else None
            records[run.key] = Record(scores | schedule.records[run.key].scores, final)
        for run in schedule.complete(segment, records):
            if schedule.status(run) != "pending":
                reached.pop(run.training_key, None)
        most_paused = max(most_paused, len(reached))
    assert not schedule.pending()
    return Result(held / (gpus * now), now / 3600, most_paused, max(lengths.values()) / min(lengths.values()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--gpus", type=int, default=64, help="A multiple of 8. Each 64 have five seeds.")
    parser.add_argument("--median-seconds", type=float, help="All runs are made shorter alike, to this median.")
    parser.add_argument("--launcher-ms", type=float, default=0)
    parser.add_argument("--handover-seconds", type=float, default=HANDOVER_SECONDS)
    parser.add_argument("--simulations", type=int, default=21)
    options = parser.parse_args()
    seeds = f"seeds: {list(range(5, 25 * options.gpus // 64 + 1, 5)) or [5]}\n"
    for name, text in SCENARIOS.items():
        with tempfile.TemporaryDirectory() as folder:
            plan = plan_in(Path(folder), text + seeds)
            pace = options.median_seconds, options.launcher_ms / 1000, options.handover_seconds
            results = sorted(simulate(plan, options.gpus, seed, *pace) for seed in range(options.simulations))
        worst, middle = results[0], results[len(results) // 2]
        print(
            f"{name}: {len(plan.runs):,} runs, the longest {middle.unevenness:.0f} times the shortest. "
            f"Busy {middle.busy:.1%} (worst {worst.busy:.1%}), {middle.hours:.2f} h, "
            f"at most {max(result.most_paused for result in results)} runs paused."
        )


if __name__ == "__main__":
    main()
