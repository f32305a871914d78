import json
import signal
import time
from contextlib import suppress
from pathlib import Path

import click

from asqp.addresses import Workdir
from asqp.cli.command import Command, note
from asqp.errors import InputError

_WATCH_SECONDS = 2
workdir_argument = click.argument("workdir", metavar="[DIR]", type=click.Path(path_type=Path), default="runs")
_sweep_option = click.option("--sweep", help="Which sweep. Default: the latest.")


@click.command(cls=Command)
@workdir_argument
@_sweep_option
@click.option("--watch", is_flag=True, help="Show it again and again, until the launch ends.")
@click.option("--json", "as_json", is_flag=True, help="All of it as JSON. With --watch, one line each time.")
def status(workdir: Workdir, sweep: str | None, watch: bool, as_json: bool) -> None:
    """Show how a sweep in the work directory DIR stands."""
    from asqp.monitor.status import read_status
    from asqp.monitor.text import status_text

    while True:
        found = read_status(workdir, sweep)
        if watch and not as_json:
            click.clear()
        click.echo(json.dumps(found, indent=None if watch else 2) if as_json else status_text(found))
        if not watch or found["state"] != "running":
            return
        sweep = found["name"]  # a later launch does not take its place
        time.sleep(_WATCH_SECONDS)


@click.command(cls=Command)
@workdir_argument
@_sweep_option
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), help="Default: 8642, or any free one if that is taken.")
def dashboard(workdir: Workdir, sweep: str | None, host: str, port: int | None) -> None:
    """Serve a page that follows a sweep in the work directory DIR. It changes nothing."""
    if isinstance(workdir, Path) and not workdir.expanduser().is_dir():
        raise InputError(f"{workdir}: there is no such folder. Give a sweep's work directory.")
    from asqp.monitor.server import open_server

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with open_server(workdir, sweep, host, port) as server, suppress(KeyboardInterrupt):
        if not server.is_private:
            note("Whoever reaches this address can read every sweep's status and report. There is no login.")
        click.echo(server.url)
        server.serve_forever()
