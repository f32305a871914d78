"""The teacher `rules` and text that is not English. The sentences here are model-written."""

import re
import shutil

import pytest
from conftest import run, write_jsonl

from asqp.data.benchmarks import BENCHMARKS
from asqp.data.datasets import load_dataset
from asqp.data.quads import Example, Quad
from asqp.errors import InputError
from asqp.report.build import load_results
from asqp.report.tables import f1_table
from asqp.rewrite.language import language_of


def review(text, aspect=None, opinion=None):
    return Example(text, (Quad(aspect, "food quality", opinion, "positive"),))


GERMAN = [
    review("Das Essen war sehr lecker.", "Essen", "lecker"),
    review("Der Kellner war freundlich und schnell.", "Kellner", "freundlich"),
    review("Super Service, top Lage.", "Service", "Super"),
    review("die pizza war gut , aber etwas zu teuer .", "pizza", "gut"),
    review("Leckere Suppe!", "Suppe", "Leckere"),
    review("Im Hotel war es angenehm ruhig.", "Hotel", "ruhig"),
]


@pytest.mark.parametrize(
    "text",
    [
        "Das Essen war sehr lecker.",
        "Le serveur était aimable et les plats délicieux.",
        "La comida estaba muy rica pero el camarero fue lento.",
        "Il cibo era ottimo e il cameriere molto gentile.",
        "Het eten was heerlijk en de bediening vriendelijk.",
        "Jedzenie było pyszne, a obsługa miła.",
        "Makanannya enak dan pelayanannya cepat.",
        "Суп был очень вкусный.",
        "这家餐厅的菜很好吃。",
    ],
)
def test_one_sentence_is_enough_to_see_another_language(text):
    assert language_of([review(text)]) == (False, [text])


def test_sentences_too_short_to_tell_add_up():
    assert language_of([review(text) for text in ("Sehr lecker!", "Zu teuer.", "Nie wieder.")]) == (False, [])


def test_english_with_foreign_names_and_slips_is_english(sample):
    odd = [
        review("Gnocchi , bruschetta , tiramisu : yum !", "Gnocchi , bruschetta , tiramisu"),
        review("the schnitzel mit spaetzle und rotkohl was great"),
        review("i7 8550u , 16gb ddr4 , 512gb nvme"),
        review("awsome , definately"),
        review("5 / 5 !!!"),
    ]
    assert all(language_of([example]) == (True, []) for example in (*odd, *sample.train, *sample.test))


def test_slang_is_no_sign_of_another_language():
    slang = [review("Gr8 wifi, laggy touchpad, meh webcam"), review("Yummy sushi, fab vibes, sooo legit")]
    assert language_of(slang) == language_of(slang * 50) == language_of(slang[1:]) == (True, [])


def test_many_unknown_words_tell_a_language_that_has_no_other_sign():
    finnish = """Ruoka oli erinomaista. Palvelu toimi nopeasti. Hinnat olivat kohtuulliset. Keitto maistui suolaiselta.
    Tarjoilija unohti juomat. Annokset olivat suuria. Sisustus tuntui kodikkaalta. Kahvi tuli kuumana.
    Musiikki soi liian kovaa. Suosittelen paikkaa kaikille."""
    assert not language_of([review(text) for text in finnish.split(".")]).is_english


def test_no_sentence_of_the_benchmarks_and_no_small_subset_is_refused(shared):
    examples = [example for name in BENCHMARKS for split in load_dataset(name).splits.values() for example in split]
    assert language_of(examples) == (True, []) and len(examples) > 10_000
    assert all(language_of(examples[start : start + 3]).is_english for start in range(0, len(examples), 3))


def test_the_command_stops_with_a_remedy_that_works(server, tmp_path):
    file = write_jsonl(tmp_path / "de.jsonl", [example.to_json() for example in GERMAN])
    command = ["rewrite", file, "--mode", "attack", "--workdir", tmp_path]
    refused = run(*command)
    assert (refused.exit_code, refused.stdout) == (2, "") and "de.jsonl has text in another language" in refused.stderr
    (remedy,) = re.findall("`(--.*?)`", refused.stderr)
    assert len(run(*command, *remedy.split()).stdout.splitlines()) == 2 * len(GERMAN)


def test_a_few_foreign_sentences_are_noted_and_many_are_refused(tmp_path, sample):
    def mixed(english):
        rows = [example.to_json() for example in (*GERMAN[:2], *sample.train[:english])]
        return run("rewrite", write_jsonl(tmp_path / "mixed.jsonl", rows), "--mode", "hard")

    assert mixed(4).exit_code == 2
    assert (
        few := mixed(20)
    ).exit_code == 0 and "do not look English, though the rules take them to be: 2" in few.stderr


@pytest.fixture
def german(tmp_path):
    (folder := tmp_path / "de").mkdir()
    for split in ("train", "dev", "test"):
        write_jsonl(folder / f"{split}.jsonl", [example.to_json() for example in GERMAN])
    return f"dataset={folder}", "epochs=2"


@pytest.mark.parametrize("remedy", [0, 1], ids=["none", "a language model"])
def test_a_sweep_stops_with_remedies_that_work(server, launcher, german, remedy):
    sweep = ("axes: {augment: [none, hard]}", *german, "attack=rules")
    with pytest.raises(InputError, match="`rules` writes English only"):
        launcher.preview(*sweep)
    with pytest.raises(InputError, match="such as 'Das Essen war sehr lecker") as error:
        launcher(*sweep)
    assert not launcher.steps and not list(launcher.workdir.glob("store/rewrites/*"))
    changes = re.findall("`(--set .*?)`", str(error.value))[remedy].split()[1::2]
    assert launcher(*sweep, *changes) == {"finished": 1 + remedy}


def test_an_attack_that_nobody_asked_for_is_named_as_the_default(tmp_path, german, tiny_t5):
    (file := tmp_path / "de.yaml").write_text(f"name: de\nbase: {{dataset: de, backbone: {tiny_t5}, eval_limit: 1}}")
    command = ["sweep", file, "--dry-run", "--workdir", tmp_path / "runs"]
    refused = run(*command)
    assert refused.exit_code == 2 and "It is the default of `attack`" in refused.stderr
    assert "add `--set attack=none`" in refused.stderr and run(*command, "--set", "attack=none").exit_code == 0


def test_a_sweep_that_an_earlier_release_ran_goes_on_with_a_warning(launcher, german, monkeypatch):
    sweep = ("prune: {rungs: [0.5]}", *german, "augment=hard", "attack=rules")
    with monkeypatch.context() as earlier:
        earlier.setattr("asqp.plan.rewrites.check_languages", lambda *_: None)
        launcher(*sweep)
    assert launcher(*sweep) == {"finished": 1} and not launcher.steps
    assert re.search(r"hard by rules: of 6 .* sentences, \d do not look English", launcher.said)
    assert "rewrites mix two languages" in " ".join(f1_table(load_results(launcher.workdir)).notes)

    shutil.rmtree(launcher.workdir / "store/runs")  # what is left is what a pruned run has
    assert launcher.preview(*sweep)["runs"] == 1
    shutil.rmtree(launcher.workdir / "store/rewrites")  # and now, what the same run without an attack has
    with pytest.raises(InputError, match="add `--set attack=none`"):
        launcher.preview(*sweep)
