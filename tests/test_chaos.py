"""The short form of benchmarks/chaos.py, on the launcher's own Ray. test_cluster.py kills a node."""

import chaos
import pytest

pytestmark = pytest.mark.slow


def test_killed_workers_and_launchers_change_no_figure_and_leave_no_process(tmp_path):
    kills = [("SIGKILL", "at a rung"), ("worker", "in a checkpoint"), ("SIGINT", "while training")]
    result = chaos.chaos(tmp_path, kills, seed=0, nodes=False, seeds=1)
    assert result["faults"] == [] and sum(result["kills"].values()) == 3
    assert result["runs"]["pruned"] and result["runs"]["finished"]
    assert "Interrupted." in "".join(path.read_text() for path in tmp_path.glob("chaos-*.txt"))
