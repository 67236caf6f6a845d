"""`solver`: a built-in game's known solution, played through the tools, as a demonstration for a model."""

from __future__ import annotations

from typing import Any

import gymnasium as gym

from vista_agents.chat import record_response
from vista_agents.messages import Call, Response
from vista_agents.models.history import Layout
from vista_agents.protocols import Context, SetupError, Stop
from vista_agents.tool_agent import ToolAgent
from vista_gym import games
from vista_gym.task import own_task


class SolverAgent(ToolAgent):
    """Plays the solver's solution, one call an action. It knows the rules, so its score is no result.

    It takes the settings of `ToolAgent`, which decide the prompt and the tools that its demonstration has.
    """

    free = True

    def check_env(self, env: gym.Env[Any, Any]) -> None:
        _built_in_game(env)
        super().check_env(env)

    def play(self, env: gym.Env[Any, Any], context: Context) -> None:
        harness = self.open_harness(env, context)
        controls: Any = harness.controls
        levels = games.solve(_built_in_game(env), context.info["seed"], rules=context.info.get("rules"))
        harness.episode.closing_request = None  # It keeps no notes.
        harness.observe()
        done = context.info["levels_completed"]
        for action in [action for level in levels[done:] for action in level][context.info["level_actions"][done] :]:
            turn, arguments = harness.turn, controls.describe(action)
            if "x" in arguments:
                point = harness.episode.context.coordinates().point_for_model(arguments["x"], arguments["y"])
                arguments["x"], arguments["y"] = point
            call = Call(f"call{turn + 1:05}", harness.tools[0].name, arguments)
            record_response(harness.transcript, turn, Response(calls=(call,)), Layout(pictures_in_results=True))
            reply = harness.call(call.name, call.arguments)
            if reply.is_error or tuple(harness.memory.history(-1)[0].game_action) != action:  # type: ignore[attr-defined]
                raise Stop("solution_does_not_fit", f"This view or these wrappers do not allow the action {action}.")
            if harness.done:
                return


def _built_in_game(env: gym.Env[Any, Any]) -> str:
    """The game's name in `vista_gym.games`. Raises `SetupError` for any other env."""
    if (task := own_task(env)) is None or task.suite != "gen":
        name = task.name if task else getattr(env.unwrapped.spec, "id", "this env")
        raise SetupError(f"Only the built-in games have a solver, and {name} is not one.")
    return task.name.removeprefix("gen-")
