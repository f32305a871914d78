"""Loading plugins, what is wrong with broken ones, and what of them is in a key."""

import sys
import textwrap

import pytest

import asqp
from asqp.config.plugins import add_plugins, read_plugin, use_only, using
from asqp.errors import InputError
from asqp.registry import METHODS

METHOD = """\
import asqp

@asqp.register("mine")
class Mine(asqp.Method):
    class Options(asqp.Options):
        size: int = 1
    uses = ()
    def train(self, examples, until): pass
    def predict(self, texts): return [[] for _ in texts]
    def save(self, folder): pass
    def load(self, folder): pass
"""
MINE = "plugins: [mine.py]\nbase: {dataset: sample, method: mine}"


def one(kind, body, name="mine"):
    return f'import asqp\n\n@asqp.register("{name}")\nclass Mine(asqp.{kind}):\n' + textwrap.indent(body, "    ")


@pytest.mark.parametrize(
    ("code", "message"),
    [
        (METHOD.replace("until):", "until)"), r"mine.py:8: this is not valid Python"),
        (METHOD + "import not_installed_anywhere", r"mine.py:12: ModuleNotFoundError.*Install"),
        (METHOD + "1 / 0", r"mine.py:12: ZeroDivisionError"),
        (METHOD + "raise SystemExit(3)", r"mine.py:12: SystemExit"),
        (METHOD.replace("def save", "def store"), r"mine.py:3: .*needs a method `def save\(self, folder\)`"),
        (METHOD.replace(", until", ""), r"mine.py:3: .*`def train\(self, examples, until\)`"),
        (METHOD + "    def __init__(self, size): pass", r"mine.py:3: .*__init__ that takes arguments"),
        (METHOD.replace('"mine"', '"generate"'), r"mine.py:3: 'generate' is a built-in method"),
        (METHOD.replace('"mine"', '"my.method"'), r"mine.py:3: 'my.method' is not a name"),
        (METHOD.replace('("mine")', ""), r'mine.py:3: .*Write @asqp.register\("NAME"\)'),
        (METHOD.replace("(asqp.Method)", ""), r"mine.py:3: .*subclass of asqp.Method"),
        (METHOD.replace('@asqp.register("mine")', ""), r"mine.py:1: it registers nothing"),
        (METHOD.replace("uses = ()", 'uses = ("epoch",)'), r"mine.py:3: .*Did you mean 'epochs'"),
        (METHOD.replace("uses = ()", 'uses = ("lr")'), r"mine.py:3: .*Write a tuple"),
        (METHOD.replace("(asqp.Options)", ""), r"mine.py:3: .*class Options\(asqp.Options\)"),
        (METHOD.replace("int = 1", "list = [1]"), r"mine.py:3: the default of mine.size"),
        (METHOD.replace("int = 1", "int = 'a'"), r"mine.py:3: the default of mine.size"),
        (METHOD.replace("int = 1", "int"), r"sweep.yaml:2: .*mine.size: it has no default"),
        (METHOD + METHOD, r"mine.py:14: the method mine is also registered at .*mine.py:3"),
        (one("OrderStrategy", "def choose(self, examples, entropies): pass", "gas"), "mine.py:3: .*built-in order"),
        (
            one("Template", "def write_quad(self, values, order): return 'x'\ndef readings(self, text): return []"),
            "reads",
        ),
        (
            one("Teacher", "class Options(asqp.Options): pass\ndef candidates(self, example, kind): pass"),
            "only methods",
        ),
        (one("Reader", "def read(self, path): pass"), r"mine.py:3: .*suffixes"),
        (one("Loss", "def forward(self, logits, labels): pass"), r"mine.py:3: .*__call__\(self, logits, labels\)"),
    ],
    ids=lambda value: value[-30:] if "\n" not in value else "",
)
def test_a_broken_plugin_is_bad_input_with_its_line(plan_of, tmp_path, code, message):
    (tmp_path / "mine.py").write_text(code)
    with pytest.raises(InputError, match=message):
        plan_of(MINE)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_key_follows_the_code_and_not_its_place_or_encoding(plan_of, tmp_path, encoding):
    def keys(name, code, **how):
        (tmp_path / name).write_text(code, **how)
        plan = plan_of(f"plugins: [{name}]\naxes: {{method: [generate, mine]}}\nseeds: [1]")
        return [run.training_key for run in plan.runs]

    generate, mine = keys("mine.py", METHOD)
    assert generate == plan_of("seeds: [1]").runs[0].training_key
    assert keys("moved.py", METHOD, encoding=encoding, newline="\r\n") == [generate, mine]
    edited = keys("mine.py", METHOD.replace("size: int = 1", "size: int = 2"))
    assert edited[0] == generate and edited[1] != mine


def test_only_what_a_method_uses_makes_cells_and_keys(plan_of, tmp_path):
    (tmp_path / "mine.py").write_text(METHOD.replace("uses = ()", 'uses = ("epochs",)'))
    axes = "axes: {lr: [0.1, 0.2], epochs: [1, 2], mine.size: [1, 3], backbone: [a/b, ./missing]}"
    plan = plan_of(f"plugins: [mine.py]\nbase: {{dataset: sample, method: mine, steps: 5}}\n{axes}\nseeds: [1]")
    assert list(plan.labels.values()) == [f"epochs={epochs} mine.size={size}" for epochs in (1, 2) for size in (1, 3)]
    assert len({run.training_key for run in plan.runs}) == 4
    assert not {"lr", "backbone", "order", "steps"} & plan.runs[0].cell.settings.effective().keys()


def test_an_option_is_checked_at_its_line(plan_of, tmp_path):
    (tmp_path / "mine.py").write_text(METHOD)
    for axis, message in [("mine.size: [a]", "valid integer"), ("mine.sise: [1]", "Did you mean 'mine.size'")]:
        with pytest.raises(InputError, match=f"sweep.yaml:3: axes.*{message}"):
            plan_of(f"{MINE}\naxes: {{{axis}}}")


def test_a_sweep_does_not_find_the_plugins_of_the_one_before(plan_of, tmp_path):
    (tmp_path / "mine.py").write_text(METHOD)
    plan_of(MINE)
    with pytest.raises(InputError, match=r"'mine' is not allowed.*under `plugins`"):
        plan_of("base: {dataset: sample, method: mine}")


@pytest.mark.parametrize("name", ["mine.py", "mine", "lab.mine"])
def test_the_files_that_it_imports_are_in_its_key_and_travel_with_it(tmp_path, name):
    (tmp_path / "lab").mkdir()
    (tmp_path / "lab/__init__.py").touch()
    (tmp_path / f"{name.removesuffix('.py').replace('.', '/')}.py").write_text(
        METHOD + "    def answer(self):\n        from lab import numbers\n        return numbers.ANSWER\n"
    )
    plugins = []
    for answer in (1, 2):
        (tmp_path / "lab/numbers.py").write_text(f"ANSWER = {answer}")
        plugins.append(read_plugin(name, tmp_path))
    (tmp_path / "lab/unrelated.py").write_text("1 / 0")
    assert plugins[0].identity != plugins[1].identity == read_plugin(name, tmp_path).identity
    for path in tmp_path.rglob("*.py"):
        path.unlink()
    for plugin, answer in zip(plugins, (1, 2), strict=True):
        add_plugins([plugin])
        assert METHODS["mine"]().answer() == answer


def test_an_installed_package_announces_its_plugin(plan_of, tmp_path, monkeypatch):
    (info := tmp_path / "site/announced-1.0.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: announced\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[asqp.plugins]\nmine = announced\n")
    (tmp_path / "site/announced.py").write_text(METHOD)
    monkeypatch.syspath_prepend(tmp_path / "site")
    assert plan_of("base: {dataset: sample, method: mine}").runs[0].cell.settings.method == "mine"


def test_plugins_that_are_in_use_for_a_call_leave_those_of_before(tmp_path):
    (tmp_path / "mine.py").write_text(METHOD)
    (tmp_path / "other.py").write_text(METHOD.replace('"mine"', '"other"'))
    use_only([read_plugin(tmp_path / "mine.py")])
    with using([tmp_path / "other.py"]):
        assert "other" in METHODS and "mine" not in METHODS
    assert "mine" in METHODS and "other" not in METHODS


def test_the_key_of_a_programs_own_class_follows_what_the_class_refers_to(plan_of, tmp_path, monkeypatch):
    def key(words, unrelated):
        code = f"WORDS = {words}\nOTHER = {unrelated}\ndef known(): return WORDS\n" + METHOD.replace("pass", "known()")
        module = type(sys)("typed_in")
        monkeypatch.setitem(sys.modules, "typed_in", module)
        exec(code, vars(module))
        return plan_of("base: {dataset: sample, method: mine}").runs[0].training_key

    assert key({"good", "bad"}, 1) == key({"bad", "good"}, 2) != key({"good"}, 1)


def test_what_import_asqp_offers_is_there_and_costs_nothing_until_it_is_used():
    import subprocess

    code = "import sys, asqp; print(*sys.modules)"
    imported = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "asqp" in imported and not {"pydantic", "click", "polars", "numpy", "yaml"} & set(imported)
    assert all(getattr(asqp, name) for name in asqp.__all__)
