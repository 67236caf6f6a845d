"""A run whose actions come over the ARC API. `vista-gym serve` and the `command` agent both play through this."""

from __future__ import annotations

import contextlib
import json
import queue
import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from pydantic_core import from_json

from vista_agents.base import BaseAgent
from vista_agents.protocols import Context, SetupError, Stop
from vista_agents.storage.files import read_text
from vista_gym.arc.catalog import BUILT_IN_GAMES
from vista_gym.arc.controls import ACTION_NAMES
from vista_gym.arc.engine import CLICK, RESET
from vista_gym.arc.env import ArcEnv
from vista_gym.arc.files import MAX_FILE_BYTES, games_folder, scan_games
from vista_gym.games.catalog import game_seed_of
from vista_gym.memory.replay import each_turn
from vista_gym.runs.envs import Env
from vista_gym.serving.competition import FAILED, INVALID, Command, ListedGame, Observation, Refusal, Step
from vista_gym.views import view_for
from vista_gym.wrappers.stack import renderer_of
from vista_renderers import RawGrid, Renderer, make_renderer, views_of

POLL_SECONDS = 0.1
"""How often a run that is waiting for its client looks at its budgets."""


class RemoteAgent(BaseAgent):
    """An agent that plays over the ARC API, which carries only grids and no token counts."""

    metered = False

    def choose_renderer(self, given: Any) -> Any:
        """The renderer of a run that was given this one, or none."""
        _require_grids(make_renderer(chosen := _grid_by_default(given)))
        return chosen

    def check_env(self, env: Env) -> None:
        game, renderer = env.unwrapped, renderer_of(env)
        if not isinstance(game, ArcEnv) or renderer is None or env.action_space != game.action_space:
            raise SetupError(f"The ARC API can serve only an ARC game with its own actions, which {game} is not.")
        _require_grids(renderer)


def _grid_by_default(renderer: Any) -> Any:
    """The grid itself where no renderer is given, also inside `recolor` and `reorient`."""
    spec = {"name": renderer} if isinstance(renderer, str) else renderer
    if isinstance(spec, Mapping) and spec.get("name") in ("recolor", "reorient"):
        return {**spec, "renderer": _grid_by_default(spec.get("renderer"))}
    return "grid" if renderer is None else renderer


def _require_grids(renderer: Renderer) -> None:
    if any(view.space != RawGrid().space for view in views_of(renderer)):
        raise SetupError(f"The ARC API sends grids, which {renderer} does not draw. Choose grid, recolor or reorient.")


def list_game(env: Env, seed: int, info: Mapping[str, Any] | None = None) -> ListedGame:
    """A game as a server offers it. Without the `info` of a turn, a built-in game is reset to draw its baselines.

    A built-in game's id has its seed before the hyphen, since arc-agi's client looks a game up by that part alone. The
    seed is padded, since ARC-AGI-3-Agents picks games by prefix.
    """
    game = env.unwrapped
    assert isinstance(game, ArcEnv)
    task = game.task
    if task.name in BUILT_IN_GAMES:
        baselines = tuple((info or env.reset(seed=seed)[1])["baseline_actions"])
        seed = game_seed_of(vars(game), seed)
        return ListedGame(f"{task.name.replace('-', '_')}_{seed:05}-{task.version}", task.name, task.fps, (), baselines)
    game_id = f"{task.name}-{task.version}".removesuffix("-")
    return ListedGame(game_id, task.name.upper(), task.fps, _tags(game), task.baseline_actions)


def _tags(game: ArcEnv) -> tuple[str, ...]:
    """The tags in a game's metadata.json, such as `keyboard`. They are optional, and decide no game's score."""
    root = games_folder(game.spec.kwargs.get("games_dir") if game.spec else None)
    try:
        path = scan_games(root)[game.task.name][game.task.version].path / "metadata.json"
        return tuple(map(str, json.loads(read_text(path, MAX_FILE_BYTES))["tags"]))
    except (OSError, ValueError, KeyError, TypeError):
        return ()


class _Request(NamedTuple):
    command: Command
    opening: bool
    answer: Future[Observation]


class RemotePlay:
    """A `Play` that hands each request to the run's own thread, where `answer` steps the env."""

    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.opened = False
        self.actions = 0
        """How many the client has taken. A resumed run has others before them."""
        self._requests: queue.SimpleQueue[_Request | None] = queue.SimpleQueue()
        self._waiting: set[Future[Observation]] = set()
        self._refusal: str | None = None
        self._lock = threading.Lock()
        self._available: list[int] = []

    def open(self, reasoning: Any) -> Observation:
        return self._ask(Command(RESET, reasoning=reasoning), opening=True)

    def act(self, command: Command) -> Observation:
        return self._ask(command, opening=False)

    def answer(self, env: Env, context: Context, client_has_left: Callable[[], bool]) -> bool:
        """Play the client's actions. Returns true when the episode has ended, and false when the client has left."""
        memory = env.get_wrapper_attr("memory")
        self.steps = [_step((turn.game_action or [RESET])[0], turn.info) for turn in each_turn(memory)]
        self._available = list(env.get_wrapper_attr("game_actions"))
        try:
            while memory.live:
                context.wait(0)
                request = None
                with contextlib.suppress(queue.Empty):
                    request = self._requests.get(timeout=POLL_SECONDS)
                if client_has_left():
                    return False
                if request is not None:
                    self._carry_out(request, env, context)
            return True
        except Stop as stop:
            self.refuse_from_now(f"the run has stopped: {stop.reason}")
            raise
        finally:
            self.refuse_from_now("the run has ended")

    def wake(self) -> None:
        """Make `answer` ask at once whether the client has left."""
        self._requests.put(None)

    def refuse_from_now(self, why: str) -> None:
        """Refuse the requests that are waiting, and all later ones. The first reason stands."""
        with self._lock:
            self._refusal = self._refusal or why
            for answer in self._waiting:
                if not answer.done():
                    answer.set_exception(Refusal(400, FAILED, self._refusal))

    def _ask(self, command: Command, *, opening: bool) -> Observation:
        answer = Future[Observation]()
        with self._lock:
            if self._refusal is not None:
                raise Refusal(400, FAILED, self._refusal)
            self._waiting.add(answer)
        self._requests.put(_Request(command, opening, answer))
        try:
            return answer.result()
        finally:
            with self._lock:
                self._waiting.remove(answer)

    def _carry_out(self, request: _Request, env: Env, context: Context) -> None:
        (action, x, y, reasoning), renderer = request.command, renderer_of(env)
        assert renderer is not None
        cell = view_for(renderer, context.info).pick(context.info["frames"][-1], x, y) if action == CLICK else (0, 0)
        if cell is None:
            request.answer.set_exception(Refusal(400, INVALID, f"({x}, {y}) is off the board"))
            return
        if reasoning is not None:
            context.transcript.write("model", len(self.steps) - 1, text="", reasoning=reasoning_text(reasoning))
        if not request.opening:
            click = {"x": x, "y": y} if action == CLICK else {}
            env.get_wrapper_attr("memory").announce({"action": ACTION_NAMES[action], **click})
            env.step((action, *cell))
            self.steps.append(_step(action, context.info))
            self.actions += 1
        self.opened, info = True, context.info
        # The API goes on listing a game's actions after the game has ended.
        self._available = [number for number in range(1, 8) if info["available_actions"][number]] or self._available
        frames = list(map(view_for(renderer, info).render, info["frames"]))
        levels = info["levels_completed"], info["levels"]
        request.answer.set_result(Observation(frames, info["state"], *levels, self._available))


def reasoning_text(reasoning: Any) -> str:
    """A client's `reasoning`, which may be any JSON value, as text. arc-agi's client sends a table as a JSON string.

    >>> print(reasoning_text('{"plan": "Go left.", "tries": [1, 2]}'))
    plan: Go left.
    tries: [1, 2]
    """
    if isinstance(reasoning, str) and reasoning.startswith("{"):
        with contextlib.suppress(ValueError):
            reasoning = from_json(reasoning)
    if not isinstance(reasoning, dict):
        return _as_text(reasoning)
    if list(reasoning) == ["text"]:  # ARC-AGI-3-Agents wraps a plain text so.
        return _as_text(reasoning["text"])
    return "\n".join(f"{name}: {_as_text(value)}" for name, value in reasoning.items())


def _as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _step(action: int, info: Mapping[str, Any]) -> Step:
    return Step(action, info["state"], info["levels_completed"])
