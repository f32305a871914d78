"""Leaving Ray while another thread of the launcher is at work."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

SCRIPT = """
import gc, sys, threading, time
from pathlib import Path
from asqp.executors.local_ray import local_session
from asqp.hardware import local_hardware

def drop_references():
    while cycles:
        cycles.pop()
        enough_for_a_collection = [[] for _ in range(1000)]
        time.sleep(0.0001)

with local_session(local_hardware(), Path(sys.argv[1]), dashboard=False):
    import ray

    gc.freeze()  # so that collections are quick, and reach the oldest generation
    gc.set_threshold(100, 1, 1)
    cycles = [[ray.put(0)] for _ in range(2000)]
    for cycle in cycles:
        cycle.append(cycle)
    threading.Thread(target=drop_references, daemon=True).start()
print("collecting:", gc.isenabled())
"""


def test_references_that_become_garbage_meanwhile_do_not_end_the_process(tmp_path):
    done = subprocess.run([sys.executable, "-c", SCRIPT, tmp_path], capture_output=True, text=True, timeout=200)
    assert (done.returncode, done.stdout.splitlines()[-1:]) == (0, ["collecting: True"]), done.stderr
