"""`vista-gym mcp`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from vista_gym.cli import options
from vista_gym.cli.options import given, parse_pairs, parse_renderer
from vista_gym.cli.progress import conclude, describe, what_next


@options.with_run_options(without=["max_tokens", "max_cost"])
def command(
    game: options.Game,
    out: options.Out,
    renderer: options.Renderer = None,
    fork_level: Annotated[int | None, typer.Option(help="Fork at this level. GAME is then a run folder.")] = None,
    prompt: Annotated[Path | None, typer.Option(help="A text file to send as the server's instructions.")] = None,
    objective: options.Objective = None,
    agent_arg: options.AgentArgs = None,
    online: options.Online = False,
    env_arg: options.EnvArgs = None,
    assume_same: options.AssumeSame = False,
    **settings: Any,
) -> None:
    """Serve one game's tools to an MCP client on standard input and output, or resume it."""
    from vista_agents.mcp_server import McpAgent
    from vista_agents.messages import Tool
    from vista_gym.runs.folder import RunFolder
    from vista_gym.runs.forking import fork
    from vista_gym.runs.runner import run

    with McpAgent(**given(prompt=prompt, objective=objective) | parse_pairs(agent_arg)) as agent:
        settings |= {"renderer": parse_renderer(renderer), "assume_same": assume_same}
        settings["env_args"] = parse_pairs(env_arg) | given(online=online or None)
        if fork_level is None:
            result = run(game, agent, out, **settings)
        else:
            result = fork(game, out, level=fork_level, agent=agent, **settings)
        if result.end_reason == "disconnected":
            typer.echo(f"The client left: {describe(result)}. {what_next(online)}", err=True)
            return
        try:
            conclude(result, out, err=True, online=online)
        finally:
            with RunFolder.open(out) as ended:
                agent.say_ended(result.end_reason, [Tool(**tool) for tool in ended.manifest.tools], ended)
