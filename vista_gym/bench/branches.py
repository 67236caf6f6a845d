"""What a search pays for a branch: our restore and step, beside a `deepcopy` of arc-agi's game and its step."""

import copy
import gc
from collections.abc import Sequence
from contextlib import closing

import numpy as np

from vista_gym.arc.engine import RESET
from vista_gym.arc.env import ArcEnv
from vista_gym.arc.files import find_game
from vista_gym.arc.official import OfficialGame
from vista_gym.arc.state import EnvState
from vista_gym.bench.measuring import Action, play, seconds
from vista_gym.bench.results import Figure, Figures

BRANCHES = 8
"""How many actions are timed, from half way through the play."""
CHILDREN = 4
"""How often a search restores each state that it clones."""


def time_branches(game: str, actions: Sequence[Action], repeats: int) -> Figures:
    """A branch is a restore and a step. In a search it also bears its share of cloning and first restoring a state."""
    half = len(actions) // 2
    while half and actions[half][0] == RESET:  # After GAME_OVER, every other branch would do nothing.
        half -= 1
    before, after = actions[:half], actions[half : half + BRANCHES]
    with closing(OfficialGame(find_game(game))) as official:
        readings = [(_time_official(official, before, after), *_time_ours(game, before, after)) for _ in range(repeats)]
    theirs, ours, search, clone, first_restore, restore = np.min(readings, axis=0).tolist()
    return {
        "arc-agi": Figure(theirs, "seconds"),
        "ours": Figure(ours, "seconds"),
        "in a search": Figure(search, "seconds"),
        "speedup": Figure(theirs / ours, "x", "A restore and a step, against arc-agi's `deepcopy` and step"),
        "search speedup": Figure(theirs / search, "x", "The same in a search that clones each new state"),
        "clone": Figure(clone, "seconds", "`clone_state`, half way through the play"),
        "first restore": Figure(first_restore, "seconds", "`restore_state` of that state, the first time"),
        "restore": Figure(restore, "seconds", "`restore_state` of that state, again"),
    }


def _time_official(official: OfficialGame, before: Sequence[Action], after: Sequence[Action]) -> float:
    """The step is taken in the original, because a `deepcopy` of some games plays wrongly or hangs."""
    official.reset(0)
    play(official, before)
    gc.collect()
    return sum(seconds(copy.deepcopy, official.env._game) + seconds(official.step, a) for a in after) / len(after)


def _time_ours(game: str, before: Sequence[Action], after: Sequence[Action]) -> tuple[float, ...]:
    with ArcEnv(game, renderer="grid") as env:

        def branch(state: EnvState, action: Action) -> None:
            env.restore_state(state)
            env.step(action)

        env.reset(seed=0)
        play(env, before)
        clone, root = seconds(env.clone_state), env.clone_state()
        restores = []
        for _ in range(2):
            play(env, after[:3])
            restores.append(seconds(env.restore_state, root))
        env.step(after[0])
        gc.collect()
        again = sum(seconds(branch, root, action) for action in after) / len(after)

        search = 0.0
        env.restore_state(root)
        for action in after:
            search += seconds(env.clone_state)
            state = env.clone_state()
            env.step(action)  # So that each restore that is timed has a step to undo.
            search += sum(seconds(branch, state, action) for _ in range(CHILDREN))
    return again, search / (CHILDREN * len(after)), clone, *restores
