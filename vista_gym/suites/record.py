"""The record that says all that runs, sweeps and reports need to know of a suite."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import ArrayLike, NDArray

from vista_gym.games.catalog import game_seed_of

type EnvArgs = Mapping[str, Any]

UNANSWERED = ("unreadable", "capped", "refused", "unasked")


@dataclass(frozen=True)
class Game:
    """One game of a suite, as `gym.make(id, **env_args)` makes it."""

    id: str
    env_args: EnvArgs = field(default_factory=dict, repr=False)
    name: str | None = None
    """The name that its `Task` will have. Without it, a sweep makes the env to find out."""


class Question(NamedTuple):
    """One of several graded questions in a run. Its `name` is the same in every run that asks that same question."""

    name: str
    kind: str
    score: float | None
    """`None` if the question does not count, since it was not asked or the provider refused it."""
    outcome: str = ""
    """`right`, `wrong` or one of `UNANSWERED`, in a suite that tells them apart."""
    near_miss: bool | None = None
    """Whether the answer was a wrong point close to the right place; `None` if that was not measured."""
    difficulty: int | None = None
    answer: str = ""
    """The answer that was given, in words; empty if none could be read."""
    chance: float | None = None
    """The score that a guess would get on average."""


class AnswerKey(NamedTuple):
    """A question's right answer in words and, if it is a place, the square of cells as `(x, y, side)`."""

    text: str
    square: tuple[int, int, int] | None = None


def outcome_of(turn: Any) -> str:
    """A turn's `info["verdict"]`, or the cause for which the agent skipped its question."""
    verdict = str(turn.info.get("verdict", ""))
    return next((key for key in turn.call or () if key in UNANSWERED), verdict) if verdict == "unreadable" else verdict


def mean_of_repeats(game: str, scores: Sequence[float]) -> float:
    """The usual score of a game: the mean of its runs' raw scores."""
    return float(np.mean(scores))


def mean_of_games(scores: ArrayLike) -> NDArray[np.float64]:
    """The usual rule over games: the mean along the last axis."""
    return np.asarray(np.mean(np.asarray(scores, np.float64), axis=-1))


@dataclass(frozen=True)
class Suite:
    """A benchmark: its games, its metric and its rule over games.

    Its envs give their raw score so far as `info["score"]`, and a win as `info["success"]`.
    """

    name: str
    """What its envs give as `Task.suite`."""
    title: str
    metric: str
    """The name of its published figure, such as `accuracy %`."""
    envs: Sequence[EnvSpec] = ()
    """Its Gymnasium ids, which are registered with it."""
    sets: Mapping[str, Callable[[EnvArgs], Sequence[Game]]] = field(default_factory=dict)
    """Names that stand for many games in a sweep. Each function takes the arguments that the sweep gives the set."""
    find_game: Callable[[str, EnvArgs], Game | None] | None = None
    """Gives the one form of a game that can be named in several ways, or `None` if the name is not this suite's."""
    game_args: Sequence[str] = ("game", "item", "task", "version")
    """The env arguments that choose which game is played, and so are no part of a condition."""
    folder_args: Sequence[str] = ("games_dir", "data_dir", "libraries_dir")
    """The env arguments that say where its games are kept. They are no settings: a `Task` has its game's hash."""
    seeded_games: Sequence[str] = ()
    """Games whose seed draws another game, and not a repeat of the same. Each seed then counts as a game."""
    typical_actions: Callable[[str, EnvArgs], Sequence[int]] | None = None
    """From a game's name and arguments to the usual number of actions in each level, for estimates of cost."""
    batches: Callable[[EnvArgs], int] | None = None
    """Into how many parts a game with these arguments falls, if its env can play just one of them, as `batch`."""
    paid_args: Sequence[str] = ()
    """Env arguments that spend money. `verify` takes them from its caller only, never from a stored run."""

    game_score: Callable[[str, Sequence[float]], float] = mean_of_repeats
    """From a game's name and its runs' raw scores to that game's score. A `ValueError` leaves the game out."""
    aggregate: Callable[[ArrayLike], NDArray[np.float64]] = mean_of_games
    """From games' scores, along the last axis, to the benchmark's."""
    geometric: bool = False
    """Whether `aggregate` is the geometric mean, so that intervals are worked out on a log scale."""
    score_range: tuple[float, float] | None = None
    """The least and the most that a game can score. Without it, intervals assume that scores are roughly normal."""
    questions: Callable[[Sequence[Any]], Sequence[Question]] | None = None
    """From a run's turns to all of its questions, if each is asked in a fresh context. They count in place of games."""
    answer_key: Callable[[str], AnswerKey | None] | None = None
    """From a question's name to its right answer, which no run stores; `None` if it cannot be worked out here."""
    baseline: str | None = None
    """Whose play its games are usually scored against. A game that lacks it counts by its share of levels finished."""
    sums_rewards: bool = False
    """Whether the raw score is the sum of rewards, in place of `info["score"]`. Such a score may be below 0."""
    failed_is_wrong: bool = False
    """Whether a run that failed counts as 0, in place of its score so far. One that was never asked is left out."""
    won_title: str = "won"
    """What a report calls the runs that ended in success."""
    won_as_percent: bool = False
    note: str | None = None
    """What a reader must know before comparing the figure with a published one."""
    true_rules: Callable[[str, Sequence[Any]], str | None] | None = None
    """From a game's name and a run's turns to the rules that the player had to find, which its replay can reveal."""

    takes_renderer: bool = False
    """Whether its envs draw 64 by 64 grids through a `renderer` argument."""
    arc_rules: bool = False
    """Whether its envs are `ArcEnv`s, whose runs can be exported in ARC's formats and played by hand."""
    on_arc_server: bool = False
    """Whether an ARC server may have its games, so that their runs can be submitted."""

    @property
    def is_quiz(self) -> bool:
        """Whether each question or game is simply right or wrong."""
        return self.questions is not None or self.failed_is_wrong

    def game_name(self, task: str, env_args: EnvArgs, seed: int) -> str:
        """The name under which a run of this task counts as a game."""
        if self.batches and env_args.get("batch") is not None:
            return f"{task} batch {env_args['batch']}"
        rules = "" if env_args.get("rules") is None else f" of rules {env_args['rules']}"
        return f"{task} seed {game_seed_of(env_args, seed)}{rules}" if task in self.seeded_games else task
