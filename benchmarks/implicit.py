"""How many test quads with an implicit term each finished run found, from a folder of W&B logs.

python benchmarks/implicit.py WORKDIR
"""

import json
import sys
from pathlib import Path
from typing import Any

from asqp.data.quads import Quad
from asqp.metrics.f1 import count, total
from asqp.tracking.read import read_logs


def found(rows: list[dict[str, Any]], term: str) -> str:
    """Of the gold quads in which `term` is implicit, how many were predicted whole."""

    def implicit(quads: str) -> list[Quad]:
        return [Quad(**quad) for quad in json.loads(quads) if quad and quad[term] is None]

    counts = total(count(implicit(row["gold"]), implicit(row["predicted"])) for row in rows)
    return f"{counts.hits} of {counts.gold}"


def main(workdir: str = "runs") -> None:
    print(f"| Run | Test F1 | Implicit aspects found | Implicit opinions found |\n|{' --- |' * 4}")
    lines = []
    for log in read_logs(Path(workdir))[0]:
        if log.kind == "run" and log.summary["status"] == "finished":
            rows = [row for row in log.predictions() if row["split"] == "test"]
            name = "{dataset}, {backbone}, seed {seed}".format(**log.config)
            lines.append(
                f"| {name} | {log.summary['test_f1']:.2f} | {found(rows, 'aspect')} | {found(rows, 'opinion')} |"
            )
    print("\n".join(sorted(lines)))


if __name__ == "__main__":
    main(*sys.argv[1:])
