"""The environment that draws a game at each reset."""

from __future__ import annotations

from typing import Any

import gymnasium as gym

from vista_agents.protocols import SetupError
from vista_gym.arc.controls import ArcControls
from vista_gym.arc.env import ArcEnv
from vista_gym.names import unknown
from vista_gym.suites.registration import GameNames, arc_arguments, resolve_arc_games
from vista_gym.task import Task
from vista_renderers import make_renderer


class MultiGameEnv(gym.Env[Any, Any]):
    """Plays one of `games` in each episode, drawn with equal chances. `info["game"]` says which.

    Args:
        games: A game or a set of games, a table with such a `name` and its own arguments, or a list of those.
        renderer: What the agent observes, in every game.
        **env_args: The other arguments of `ArcEnv`, for every game, and those of the sets.

    >>> import gymnasium as gym, vista_gym
    >>> env = gym.make("vista/multi-game-v0", games="built-in")
    >>> env.reset(seed=0, options={"game": "gen-flip"})[1]["game"]
    'gen-flip'
    """

    metadata: dict[str, Any] = ArcEnv.metadata

    def __init__(
        self,
        games: GameNames | None = None,
        *,
        renderer: Any = "image",
        render_mode: str | None = None,
        **env_args: Any,
    ) -> None:
        if games is None:
            raise ValueError("Say what to draw from with `games`, such as games='public' or games=['ls20', 'ft09'].")
        self.renderer, self.render_mode = make_renderer(renderer), render_mode
        self._games = [arc_arguments(game) for game in resolve_arc_games(games, env_args)]
        self.games: tuple[str, ...] = tuple(dict.fromkeys(game["game"] for game in self._games))
        """The names that `info["game"]` may have."""
        if any(game.get("online") for game in self._games):
            raise ValueError("An env that draws its games can't play online. Make an env for each game.")

        # Each game is made now, so that a missing file or a wrong argument is not found hours into training.
        distinct = {repr(_but_for_seed(game)): game for game in self._games}
        envs = [self._make(game) for game in distinct.values()]
        self.current: ArcEnv = envs[0]
        """The env of the game under way, which has its `task` and can clone its state."""
        self.observation_space, self.action_space = self.current.observation_space, self.current.action_space
        self.game_actions = tuple(sorted({action for env in envs for action in env.game_actions}))
        """The ids from 1 to 7 that any of the games has."""
        self.terminate_on_game_over = all(env.terminate_on_game_over for env in envs)
        self._playing: dict[str, Any] | None = None

    @property
    def task(self) -> Task:
        """Always raises. Whatever records or scores a game asks for this first."""
        raise SetupError(
            "This env draws a game at each reset, so it can't be recorded or scored as one game. "
            "Give `run` one game, or give the games to a sweep."
        )

    @property
    def controls(self) -> ArcControls:
        return ArcControls(self.renderer, lambda: self.current.latest_info())

    @property
    def restores(self) -> int:
        return self.current.restores

    @property
    def last_action(self) -> tuple[int, int, int] | None:
        return self.current.last_action

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Start a new game. `options={"game": name}` chooses it, and other options go to that game."""
        options, games = dict(options or {}), self._games
        if (name := options.pop("game", None)) is not None:
            if name not in self.games:
                raise unknown("game", name, self.games)
            games = [game for game in games if game["game"] == name]
        super().reset(seed=seed)
        game = games[self.np_random.integers(len(games))]
        if seed is None:
            seed = int(self.np_random.integers(2**31))
        if game != self._playing:  # Only one game is kept, so that memory does not grow with their number.
            self.current.close()
            self.current, self._playing = self._make(game), game
        observation, info = self.current.reset(seed=seed, options=options)
        return observation, {**info, "game": self.current.game}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = self.current.step(action)
        return observation, reward, terminated, truncated, {**info, "game": self.current.game}

    def render(self) -> Any:
        return self.current.render()

    def close(self) -> None:
        self.current.close()

    def _make(self, game: dict[str, Any]) -> ArcEnv:
        return ArcEnv(**game, renderer=self.renderer, render_mode=self.render_mode)


def _but_for_seed(game: dict[str, Any]) -> dict[str, Any]:
    """A game's arguments, with every valid seed as the same one."""
    seed = game.get("game_seed")
    return game | {"game_seed": 0} if isinstance(seed, int) and seed > 0 else game
