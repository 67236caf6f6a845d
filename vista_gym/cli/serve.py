"""`vista-gym serve`."""

import contextlib
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from vista_gym.cli import options
from vista_gym.cli.options import given, parse_pairs, parse_renderer, parse_value
from vista_gym.cli.progress import describe
from vista_gym.runs.records import Result

GAME_HELP = (
    "A game, a set such as public or rules-test, or JSON with a name and arguments. May be repeated. "
    "By default, the games folder and the built-in games."
)


@options.with_run_options(without=["max_tokens", "max_cost", "stage", "frame_skip"])
def command(
    out: Annotated[Path, typer.Option(help="Where to record each play as a run.", show_default=False)],
    game: Annotated[list[str] | None, typer.Option(help=GAME_HELP, show_default=False)] = None,
    games_dir: Annotated[Path | None, typer.Option(help="The folder of game files.")] = None,
    renderer: Annotated[str | None, typer.Option(help="grid (default), recolor or reorient; or JSON.")] = None,
    port: Annotated[int, typer.Option(help="0 is any free port.")] = 8001,
    host: Annotated[str, typer.Option(help="Any other address needs a key.")] = "127.0.0.1",
    key: Annotated[
        str | None, typer.Option(envvar="VISTA_SERVE_KEY", help="What clients must send as their ARC_API_KEY.")
    ] = None,
    idle_minutes: Annotated[float | None, typer.Option(help="When a silent scorecard ends; 60 by default.")] = None,
    max_plays: Annotated[int | None, typer.Option(help="Plays under way at once; up to 200 by default.")] = None,
    competition_mode: Annotated[
        bool, typer.Option("--competition-mode", help="Hide baselines and open scorecards, and count unplayed games.")
    ] = False,
    env_arg: options.EnvArgs = None,
    **settings: Any,
) -> None:
    """Serve the ARC HTTP API, and record each play as a run."""
    from vista_gym.serving.serve import serve
    from vista_gym.serving.server import client_variables

    def show(folder: Path, result: Result) -> None:
        typer.echo(f"{folder.parent.name}/{folder.name}: {result.end_reason}: {describe(result)}", err=True)
        if result.detail:
            typer.echo(f"  {result.detail}", err=True)

    serving = serve(
        out,
        [parse_value(entry) if entry.lstrip().startswith("{") else entry for entry in game or ()],
        host=host,
        port=port,
        key=key,
        competition_mode=competition_mode,
        renderer=parse_renderer(renderer),
        env_args=parse_pairs(env_arg) | given(games_dir=games_dir),
        on_result=show,
        **given(idle_minutes=idle_minutes, max_plays=max_plays),
        **settings,
    )
    with serving as server, contextlib.suppress(KeyboardInterrupt):
        typer.echo(f"Serving {', '.join(server.game_ids)}.\nCtrl-C stops. In your agent's shell:", err=True)
        typer.echo("export " + " ".join(f"{name}={value}" for name, value in client_variables(server.url).items()))
        while True:
            time.sleep(0.2)  # A signal that reaches another thread is handled only when this one wakes.
    typer.echo(f"Stopped. For the scores: vista-gym report {out}", err=True)
