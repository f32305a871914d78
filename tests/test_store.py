"""The contract of `Store`, for a folder and for a bucket."""

import pytest

from asqp.errors import InputError
from asqp.store import open_store
from asqp.store.checksums import DamagedFile
from asqp.store.store import END, Record
from asqp.targets.orders import OrderScores

ROWS = [{"split": "dev", "counts": [1, 1, 1]}]
SCORES = {"scores": {"dev_f1": 100.0, "dev_sentences": 1}}


@pytest.fixture(params=["folder", "s3"])
def reopen(request, tmp_path):
    """Opens the same store again, as another process or node would."""
    workdir = request.getfixturevalue("s3") if request.param == "s3" else tmp_path / "runs"
    return lambda: open_store(workdir)


@pytest.fixture
def store(reopen):
    with (store := reopen()).locked():
        yield store


def write(store, file, data=b"damaged"):
    with store.writing(file) as stream:
        stream.write(data)


def test_it_is_created_by_its_lock_which_keeps_a_second_launcher_out(reopen):
    assert not reopen().exists() and reopen().trainings() == [] and reopen().record("a-b") == Record()
    assert not reopen().exists()
    with reopen().locked():
        with pytest.raises(InputError, match="another sweep is running"), reopen().locked():
            pass
        reopen().try_writing()
    with reopen().locked():
        assert reopen().exists() and not reopen().begun_by_first_release()


def test_rows_documents_scores_and_answers_come_back_as_they_were(store, reopen):
    rows, scores = [{"text": "caf\u00e9\u2028\n"}, {}], {"sentence": OrderScores([0.5], [2])}
    key = store.add_rows(rows)
    store.add_document("sweeps", "my sweep", {"a": [1]})
    store.add_order_scores("scorer", scores)
    store.answers("replies", "model").get_or_ask("question", lambda: {"content": "yes"})
    (other := reopen()).refresh()
    assert other.rows(key) == rows and other.add_rows(rows) == key != other.add_rows(rows[:1])
    assert other.documents("sweeps") == ["my sweep"] and other.document("sweeps", "my sweep") == {"a": [1]}
    assert other.document("sweeps", "another") is None and not other.has_order_scores("another")
    assert other.has_order_scores("scorer") and other.order_scores("scorer") == scores
    assert other.answers("replies", "model").get_or_ask("question", pytest.fail) == {"content": "yes"}
    with pytest.raises(DamagedFile):
        other.rows("missing")


def test_a_run_is_finished_only_with_its_predictions_and_shares_its_rungs(store):
    store.add_measurement("dev-one", 0.5, SCORES)
    store.add_measurement("dev-one", END, SCORES)
    assert store.record("dev-one") == store.record("dev-two") == Record({0.5: 100.0})
    store.add_predictions("dev-one", ROWS)
    assert store.records(["dev-one"]) == {"dev-one": Record({0.5: 100.0}, 100.0)}
    assert store.predictions("dev-one") == ROWS and store.entries("dev-one") == 2 and store.repeat("dev-one") is None


def test_a_write_that_fails_leaves_what_was_there(store):
    write(store, file := store.checkpoint("training", 0.5), b"first")
    with pytest.raises(ZeroDivisionError), store.writing(file) as stream:
        stream.write(b"second")
        assert file.read_bytes() == b"first"
        raise ZeroDivisionError
    with file.open("rb") as stream:
        assert stream.read() == b"first" and file.stat().st_size == 5 and store.partials() == []


def test_checkpoints_are_listed_in_order_and_dropped_below_a_point(store):
    for file in [store.checkpoint("t", at) for at in (END, 0.25, 0.5)] + [
        store.step_checkpoint("t", n) for n in (10, 9)
    ]:
        write(store, file)
    assert (store.trainings(), store.checkpoints("t"), store.step_checkpoints("t")) == (
        ["t"],
        [0.25, 0.5, END],
        [9, 10],
    )
    store.drop_checkpoints("t", below=0.5)
    store.drop_step_checkpoints("t", below=10)
    assert {file.name for file in store.checkpoint_files("t")} == {"at-0.5.pt", "at-1.0.pt", "step-10.pt"}


def test_weights_stay_while_any_sweep_keeps_them(store):
    write(store, store.checkpoint("t", END))
    for sweep in ("one", "two"):
        store.keep_weights("t", sweep, True)
    store.keep_weights("t", "one", False)
    assert store.has_weights("t") and list(store.claims("t")) == ["two"]
    store.keep_weights("t", "two", False)
    assert not store.has_weights("t")


def test_a_damaged_file_counts_as_absent_and_is_named(store):
    store.add_document("studies", "key", {"waves": []})
    write(store, file := store._file("studies", "key.json"), b'{"waves": [1], "checksum": 0}')
    assert store.document("studies", "key") is None and store.damaged == {file}


def test_a_marker_shows_in_the_same_store_while_it_lasts(store, reopen):
    with store.marked() as marker:
        assert reopen().shows(marker)
    assert not marker.exists()
