"""What the store holds is checked when it is read, and made again if it is wrong."""

import hashlib
import json
import os
import re
import shutil

import pytest
from test_faults import final

from asqp.model import file_digests
from asqp.model.locate import locate
from asqp.store.store import END
from asqp.tracking.read import read_logs

pytestmark = pytest.mark.slow


def cut_lines(data):
    return b"".join(data.splitlines(keepends=True)[:-1])


def change_a_digit(data):
    """The file stays valid JSON."""
    return re.sub(rb"\[(\d)", lambda match: b"[8" if match[1] == b"7" else b"[7", data, count=1)


def content(workdir):
    """All but the timings."""
    found = {}
    for path in (
        path
        for kind in ("data", "orders", "rewrites", "rungs", "runs")
        for path in (workdir / "store" / kind).rglob("*.json*")
    ):
        is_measurement = path.name.startswith("at-")
        found[path] = (
            [json.loads(path.read_bytes())[name] for name in ("scores", "loss")]
            if is_measurement
            else path.read_bytes()
        )
    return found


def test_each_kind_of_damaged_file_is_made_again_as_it_was(launcher, monkeypatch):
    monkeypatch.setattr("asqp.tracking.write.Writer.write_run", lambda *_, **__: None)
    monkeypatch.setattr("asqp.tracking.write.Writer.write_sweep", lambda *_, **__: None)
    sweep = "prune: {rungs: [0.5]}\nbaseline: {lora: 0}", "order=dlo", "fraction=0.25", "attack=rules"
    launcher(*sweep)
    before = content(launcher.workdir)
    for pattern, damage in [
        ("data/*", cut_lines),
        ("rewrites/*", lambda data: data.replace(b'"text": "', b'"text": "x', 1)),
        ("runs/*/predictions.json", lambda data: data[:-40]),
        ("runs/*/predictions.json", change_a_digit),
        ("runs/*/at-1.0.json", change_a_digit),
        ("rungs/*/*", lambda data: b""),
    ]:
        paths = list(launcher.workdir.glob(f"store/{pattern}"))
        for path in paths:
            path.write_bytes(damage(path.read_bytes()))
        assert launcher(*sweep) == {"finished": 1}, pattern
        assert f"made again: {len(paths)}," in launcher.said and content(launcher.workdir) == before, pattern
        assert len(launcher.steps) == 4 * pattern.startswith("rungs")
    (orders,) = launcher.workdir.glob("store/orders/*/*")
    orders.write_bytes(change_a_digit(orders.read_bytes()))
    launcher(*sweep, "clip=2")
    assert orders.read_bytes() == before[orders]


def test_sentences_that_are_cut_during_a_launch_are_not_scored_on(launcher):
    def cut(job, share):
        if len(launcher.steps) == 1:
            for path in launcher.workdir.glob("store/data/*"):
                path.write_bytes(cut_lines(path.read_bytes()))

    assert launcher(after_step=cut) == {"finished": 1} and "the file is damaged" in launcher.said
    assert final(launcher)["scores"]["dev_sentences"] == final(launcher)["scores"]["test_sentences"] == 2


def test_predictions_without_a_checksum_must_give_their_scores(launcher):
    launcher()
    (path,) = launcher.workdir.glob("store/runs/*/predictions.json")
    rows, stat = launcher.store.predictions(path.parent.name), path.stat()
    path.write_text(json.dumps({"rows": rows}))
    assert END in launcher.store.measurements(path.parent.name)
    path.write_text(json.dumps({"rows": rows[:-1]}))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    shutil.rmtree(launcher.workdir / "wandb")
    launcher()
    assert "predictions.json: the file is damaged. Launch the sweep" in launcher.said
    launcher()
    assert launcher.steps == [] and launcher.store.predictions(path.parent.name) == rows
    assert [log.kind for log in read_logs(launcher.workdir / "wandb")[0]].count("run") == 1


@pytest.fixture
def large_model(tiny_t5, tmp_path):
    """Gives a folder with an 8 MB file, and a way to change one byte of it that no sample holds."""
    folder = shutil.copytree(tiny_t5, tmp_path / "large")
    (path := folder / "more.txt").write_bytes(bytes(2**23))

    def edit(byte):
        stat = path.stat()
        with path.open("r+b") as file:
            file.seek(20_000)
            file.write(byte)
        os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))

    return folder, edit


def test_a_local_model_is_known_by_all_its_bytes_and_read_once(large_model, monkeypatch):
    (folder, edit), digest, read = large_model, hashlib.file_digest, []
    monkeypatch.setattr(
        file_digests.hashlib, "file_digest", lambda file, how: read.append(file.name) or digest(file, how)
    )
    before = locate(str(folder))
    assert locate(str(folder)) == before and read.count(str(folder / "more.txt")) == 1
    edit(b"x")
    assert locate(str(folder)).identity != before.identity and locate(str(folder)).sampled == before.sampled


def test_a_work_directory_of_0_4_keeps_its_keys_for_a_local_model_until_that_is_edited(launcher, large_model):
    from asqp.errors import InputError
    from asqp.export.choose import choose

    (folder, edit), marker = large_model, launcher.workdir / "store/format.json"
    marker.parent.mkdir(parents=True)
    marker.write_text('{"format": 1, "begun_by": "0.4.0"}')
    launcher("", f"backbone={folder}")
    origins = json.loads((launcher.workdir / "sweeps/test/origins.json").read_text())
    assert origins["backbones"][str(folder)]["identity"] == locate(str(folder)).sampled
    edit(b"x")
    assert launcher.preview("", f"backbone={folder}")["to_run"] == 1
    with pytest.raises(InputError, match="backbone has changed"):
        choose(launcher.workdir)
    edit(b"\0")
    assert launcher.preview("", f"backbone={folder}")["to_run"] == 0 and choose(launcher.workdir).seed == 1


def test_two_models_with_one_sample_never_share_a_key(launcher, large_model, tmp_path):
    (folder, edit), marker = large_model, launcher.workdir / "store/format.json"
    marker.parent.mkdir(parents=True)
    marker.write_text('{"format": 1, "begun_by": "0.4.0"}')
    first = shutil.copytree(folder, tmp_path / "first")
    edit(b"x")
    cells = launcher.preview("", f"backbone=[{first}, {folder}]")["plan"]
    assert cells[0]["runs"] == launcher.preview("", f"backbone={first}")["plan"][0]["runs"] != cells[1]["runs"]
