"""`vista-gym mcp`."""

import signal
from pathlib import Path
from typing import Annotated

import typer

from vista_gym.cli import options
from vista_gym.cli.options import given, parse_pairs, parse_renderer
from vista_gym.cli.progress import conclude, describe, what_next


def command(
    game: options.Game,
    out: options.Out,
    renderer: options.Renderer = None,
    seed: options.Seed = 0,
    stage: options.Stage = None,
    prompt: Annotated[Path | None, typer.Option(help="A text file to send as the server's instructions.")] = None,
    objective: options.Objective = None,
    agent_arg: options.AgentArgs = None,
    online: options.Online = False,
    env_arg: options.EnvArgs = None,
    max_actions: options.MaxActions = None,
    max_hours: options.MaxHours = None,
) -> None:
    """Serve one game's tools to an MCP client on standard input and output, or resume it."""
    from vista_agents.mcp_server import McpAgent
    from vista_agents.messages import Tool
    from vista_gym.runs.folder import Run
    from vista_gym.runs.runner import run

    signal.signal(signal.SIGTERM, signal.default_int_handler)  # How most clients stop a server.
    with McpAgent(**given(prompt=prompt, objective=objective) | parse_pairs(agent_arg)) as agent:
        result = run(
            game,
            agent,
            out,
            renderer=parse_renderer(renderer),
            seed=seed,
            stage=stage,
            env_args=parse_pairs(env_arg) | given(online=online or None),
            max_actions=max_actions,
            max_hours=max_hours,
        )
        if result.end_reason == "disconnected":
            typer.echo(f"The client left: {describe(result)}. {what_next(online)}", err=True)
            return
        try:
            conclude(result, out, err=True, online=online)
        finally:
            agent.say_ended(result.end_reason, [Tool(**tool) for tool in Run.open(out).manifest.tools])
