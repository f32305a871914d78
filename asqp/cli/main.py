"""The `asqp` command. Each subcommand imports what it needs when it runs, so `--help` is quick."""

import click

from asqp.cli.clean import clean
from asqp.cli.compare import compare
from asqp.cli.data import data
from asqp.cli.export import export
from asqp.cli.init import init, schema
from asqp.cli.label import label
from asqp.cli.monitor import dashboard, status
from asqp.cli.orders import orders
from asqp.cli.predict import predict
from asqp.cli.report import report
from asqp.cli.rewrite import rewrite
from asqp.cli.score import score
from asqp.cli.sweep import sweep
from asqp.version import __version__


@click.group(
    commands=[
        init,
        sweep,
        status,
        dashboard,
        clean,
        report,
        compare,
        export,
        predict,
        data,
        orders,
        rewrite,
        label,
        score,
        schema,
    ],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="asqp")
def main() -> None:
    """Sweeps for aspect sentiment quad prediction.

    Exit status: 0 done, 1 some runs failed, 2 bad input.
    """
