"""Drawing figures in the background. Large ones go to processes of their own.

These are plain subprocesses: multiprocessing would run the caller's script again, or fork its threads.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from asqp.report.charts.chart import PANELS, Chart

Files = dict[str, bytes]
_PROCESSES = 2


@contextmanager
def drawing(charts: Mapping[str, Chart]) -> Iterator[Callable[[], Files]]:
    """Gives a function that waits for the files, which are named `NAME.svg` and `NAME.pdf`."""
    sizes = {name: min(len(chart.panels), PANELS) for name, chart in charts.items()}
    if sum(sizes.values()) <= 2 * PANELS:
        yield lambda: _draw_all(charts)
        return
    names = sorted(charts, key=sizes.__getitem__)
    with ThreadPoolExecutor(_PROCESSES) as pool:
        parts = [pool.submit(_in_a_process, {n: charts[n] for n in names[i::_PROCESSES]}) for i in range(_PROCESSES)]
        yield lambda: {name: data for part in parts for name, data in part.result().items()}


def _draw_all(charts: Mapping[str, Chart]) -> Files:
    if not charts:
        return {}
    from asqp.report.charts.draw import draw  # matplotlib is slow to import

    return {f"{name}.{kind}": data for name, chart in charts.items() for kind, data in draw(chart).items()}


def _in_a_process(charts: Mapping[str, Chart]) -> Files:
    code = f"import sys; sys.path[:] = {list(map(str, sys.path))!r}; from {__name__} import serve; serve()"
    done = subprocess.run([sys.executable, "-c", code], input=pickle.dumps(charts), stdout=subprocess.PIPE, check=True)
    return dict(pickle.loads(done.stdout))


def serve() -> None:
    sys.stdout.buffer.write(pickle.dumps(_draw_all(pickle.load(sys.stdin.buffer))))
