"""`vista-gym probe`."""

from pathlib import Path
from typing import Annotated

import typer

from vista_gym.cli import options
from vista_gym.cli.options import given, parse_pairs, parse_renderer
from vista_gym.cli.sweep import Check, play_or_plan


def command(
    out: Annotated[Path, typer.Option(help="The output folder. The same command resumes it.")] = Path("runs/probe"),
    model: Annotated[list[str] | None, typer.Option(help="PROVIDER:NAME, or a bare name. May be repeated.")] = None,
    agent: Annotated[list[str] | None, typer.Option(help="reader, or another agent. May be repeated.")] = None,
    renderer: Annotated[list[str] | None, typer.Option(help="A view's name, or JSON. May be repeated.")] = None,
    questions: Annotated[int | None, typer.Option(help="How many under each view; 100 by default.")] = None,
    kinds: Annotated[str | None, typer.Option(help="Such as point,count; all that the boards have by default.")] = None,
    difficulty: Annotated[str | None, typer.Option(help="Some of 1,2,3,4,5; all by default.")] = None,
    boards: Annotated[str | None, typer.Option(help="generated (default), rules or official.")] = None,
    look_back: Annotated[bool | None, typer.Option(help="Offer inspect and read_pixels; on for rules boards.")] = None,
    seed: Annotated[int, typer.Option(help="Draws the questions.")] = 0,
    base_url: options.BaseUrl = None,
    effort: options.Effort = None,
    agent_arg: options.AgentArgs = None,
    jobs: Annotated[int | None, typer.Option(help="Runs at once; by default one a core.")] = None,
    max_cost: Annotated[float | None, typer.Option(help="A cap in US dollars on all runs, earlier ones too.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show the plan and its likely cost.")] = False,
    assume_same: options.AssumeSame = False,
    check: Check = True,
) -> None:
    """Ask the same questions about grids under several views, and show the accuracy by view and kind."""
    from vista_gym.runs.agents import DEFAULT_AGENT

    if not (model or agent):
        raise ValueError("Say who answers: --model PROVIDER:NAME, or --agent reader, which needs no model.")
    agents = agent or []
    if model and set(agents) <= {"reader", "random"}:  # Neither takes a model, so the model plays beside them.
        agents = [DEFAULT_AGENT, *agents]
    game = given(name="probe", questions=questions, kinds=kinds, difficulty=difficulty, boards=boards)
    table = {
        "games": [game | given(look_back=look_back)],
        "agents": agents,
        "renderers": [parse_renderer(text) for text in renderer or ["image"]],
        "seeds": [seed],
        "agent_args": [parse_pairs(agent_arg)],
    }
    play_or_plan(
        table,
        out,
        jobs=jobs,
        max_cost=max_cost,
        dry_run=dry_run,
        settings=given(model=model or None, base_url=base_url, effort=effort),
        assume_same=assume_same,
        check=check,
    )
