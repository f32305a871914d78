import json
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import asdict
from pathlib import Path

import click

from asqp.addresses import Workdir
from asqp.cli.command import Command, note, plugin_option, polarity_option
from asqp.data.quads import Example
from asqp.data.read import read_examples
from asqp.errors import InputError
from asqp.files import publish
from asqp.model.locate import locate
from asqp.plugin_errors import blamed
from asqp.registry import TEACHERS
from asqp.rewrite.api.fetch import Want, cost, fetch
from asqp.rewrite.api.teacher import ApiTeacher
from asqp.rewrite.augment import MODES, Rewriting, rewrite_all
from asqp.rewrite.gate import VERSIONS, Gate
from asqp.rewrite.language import language_of
from asqp.rewrite.perplexity import Perplexity, check_judge
from asqp.rewrite.teachers import load_teacher

_PATH = click.Path(path_type=Path)


@click.command(cls=Command, context_settings={"show_default": True})
@click.argument("file", type=_PATH)
@click.option("--mode", type=click.Choice(MODES), required=True)
@click.option("--teacher", default="rules", help="rules, bundled, file:PATH, api:MODEL, or a plugin's.")
@click.option("--tau", type=click.IntRange(min=1), default=15, help="Harden below this many words.")
@click.option("--tries", type=click.IntRange(1, 20), default=3, help="How often an api: teacher may try a rewrite.")
@click.option("--gate", type=click.Choice(list(VERSIONS)), default="full", help="terms leaves out the English checks.")
@click.option("--fluency", metavar="MODEL", help="Also reject by perplexity under this language model.")
@click.option("--workdir", type=_PATH, default="runs", help="Where replies and perplexities are stored.")
@click.option("--rejected", type=_PATH, help="Write the rejected rewrites here, with their reasons.")
@click.option("--dry-run", is_flag=True, help="Print the requests and tokens that it would take, and send nothing.")
@polarity_option
@plugin_option
def rewrite(
    file: Path,
    mode: str,
    teacher: str,
    tau: int,
    tries: int,
    gate: str,
    fluency: str | None,
    workdir: Workdir,
    rejected: Path | None,
    dry_run: bool,
    polarities: dict[str, str] | None = None,
) -> None:
    """Print a file's accepted rewrites as JSON Lines."""
    from asqp.launcher.display import rewriting_bar

    examples = read_examples(file, polarities=polarities, note=note)
    if teacher == "rules":
        _check_language(examples, file)
    writer = load_teacher(teacher, workdir=workdir, tries=tries, gate=gate)
    checks = Gate(gate)
    if fluency and not dry_run:
        check_judge(judge := locate(fluency))
        checks = Gate(gate, Perplexity(judge, workdir))
    wants = [Want(e, mode, writer, tau, checks) for e in examples] if isinstance(writer, ApiTeacher) else []
    if dry_run:
        click.echo(f"{cost(wants)}.")
        return
    with rewriting_bar() as progress:
        fetch(wants, progress)
    with nullcontext() if teacher.partition(":")[0] in TEACHERS.built_in else blamed(teacher):
        outcome = rewrite_all(examples, mode, writer.settled if isinstance(writer, ApiTeacher) else writer, tau, checks)
    if rejected:
        _write_rejections(outcome, rejected)
    for accepted in outcome.accepted:
        click.echo(json.dumps(accepted.to_json(), ensure_ascii=False))
    note(f"accepted: {len(outcome.accepted)}, of {outcome.covered} out of {len(examples)} sentences")
    for reason, times in outcome.rejected.most_common():
        note(f"rejected, {reason}: {times}")
    for kind, sentences in sorted(outcome.missing.items()):
        note(f"sentences that lack {kind}: {sentences}")


def _check_language(examples: Sequence[Example], file: Path) -> None:
    language = language_of(examples)
    if not language.is_english:
        raise InputError(
            f"{language.fault(file)} Have a language model write the rewrites, with "
            "`--teacher api:MODEL --gate terms`, or take those sentences out."
        )
    if language.foreign:
        note(f"sentences that do not look English, though the rules take them to be: {len(language.foreign)}")


def _write_rejections(outcome: Rewriting, path: Path) -> None:
    try:
        publish(path, "".join(json.dumps(asdict(rejection)) + "\n" for rejection in outcome.rejections))
    except (OSError, ValueError) as error:
        raise InputError(f"--rejected: {path} cannot be written ({error}). Give another file.") from None
