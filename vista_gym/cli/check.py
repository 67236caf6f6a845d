"""`vista-gym check`."""

from typing import Annotated

import typer

from vista_agents.storage.secrets import blank_message
from vista_gym.cli import options
from vista_gym.cli.options import given, parse_pairs, parse_renderer


def command(
    model: Annotated[str, typer.Option(help="PROVIDER:NAME, or a bare name with --base-url.", show_default=False)],
    base_url: Annotated[str | None, typer.Option(help="An OpenAI-compatible server, or a provider's proxy.")] = None,
    effort: Annotated[str | None, typer.Option(help="How hard the model reasons, from none to max.")] = None,
    agent_arg: options.AgentArgs = None,
    renderer: options.Renderer = None,
) -> None:
    """Test a model's set-up with a few cents' worth of requests, and say what mends each failure."""
    from vista_gym.outputs.viewer.formats import dollars
    from vista_gym.runs.spec import RunSpec
    from vista_gym.sweeps.checks import picture_side

    agent = given(model=model, base_url=base_url, effort=effort) | parse_pairs(agent_arg)
    spec = RunSpec.of(game="gen-slide", agent=agent, renderer=parse_renderer(renderer))
    if (check := spec.make_agent().model_check()) is None:
        raise ValueError(f"The agent {spec.agent.name} has no model that can be checked.")
    typer.echo(f"Checking {check.model.name}...", err=True)
    result = check.run(picture_side(spec.renderer) or 0)
    for finding in result.findings:
        line = f"{finding.topic:<12} {'FAILED' if finding.failed else finding.status:<8} {finding.text}"
        typer.echo(blank_message(line))
    typer.echo(f"Spent: {result.usage.tokens:,} tokens, cost {dollars(result.usage.cost)}.")
    if any(finding.failed for finding in result.findings):
        raise typer.Exit(1)
