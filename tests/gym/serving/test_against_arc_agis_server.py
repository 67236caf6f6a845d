"""arc-agi's own client gets the same replies and scorecard from us as from arc-agi's server, in either mode."""

import hashlib
import logging

import numpy as np
import pytest

import vista_gym
from tests.support.arc_client import runs_in
from tests.support.arc_games import write_game
from tests.support.arc_server import arc_server
from tests.support.shared import GAMES, GAMES_DIR, TRACES, load_trace, needs_games, needs_shared
from vista_gym.serving.competition import ACTIONS
from vista_gym.serving.serve import serve


def without_ids(card):
    summary = card.model_dump(exclude={"card_id"})
    for run in (run for game in summary["environments"] for run in game["runs"]):
        del run["guid"]
    for scores in ("environments", "tags_scores"):  # The unplayed games come in the order of a folder's listing.
        summary[scores].sort(key=lambda entry: entry["id"])
    return summary


def play(url, plays, empty, competition_mode):
    """Each game's replies, each with the open scorecard if it can be read, and the closed scorecard."""
    from arc_agi import Arcade, OperationMode

    def facts(reply):
        frames = reply and hashlib.sha256(np.array(reply.frame).tobytes()).hexdigest()
        return reply and (reply.model_dump(exclude={"guid"}), frames)

    arcade = Arcade("dummy", url, OperationMode.ONLINE, str(empty), logger=logging.Logger("quiet", logging.CRITICAL))
    card, replies = arcade.open_scorecard(tags=["test"], source_url="https://example.org", opaque={"n": 1}), {}
    for game, actions in plays.items():
        np.random.seed(0)  # lf52 shuffles with it, and arc-agi's server runs in this process.
        env = arcade.make(game, scorecard_id=card)
        replies[game] = [facts(env.observation_space)]
        for turn, (action, x, y) in enumerate(actions):
            replies[game].append(facts(env.step(ACTIONS[action], {"x": x, "y": y}, {"turn": turn})))
            if not competition_mode:
                replies[game].append(without_ids(arcade.get_scorecard(card)))
    return replies, without_ids(arcade.close_scorecard(card))


def compare(games, plays, games_dir, tmp_path, competition_mode=True):
    with arc_server(games_dir, competition_mode=competition_mode) as official:
        their_replies, their_card = play(official.url, plays, tmp_path / "none", competition_mode)
    with serve(tmp_path / "out", games, max_actions=100_000, competition_mode=competition_mode) as server:
        our_replies, our_card = play(server.url, plays, tmp_path / "none", competition_mode)
    for game in plays:
        for turn, (ours, theirs) in enumerate(zip(our_replies[game], their_replies[game], strict=True)):
            assert ours == theirs, (game, turn)
    assert our_card == their_card
    runs = runs_in(tmp_path / "out")
    scores = {game["id"].partition("-")[0]: game["score"] for game in their_card["environments"]}
    assert {run.task.name: run.result.score for run in runs} == pytest.approx({game: scores[game] for game in plays})
    assert [vista_gym.verify(run.folder).problem for run in runs] == [None] * len(plays)
    return runs


def test_resets_losses_and_clicks_in_a_game_of_ones_own(games_dir, tmp_path):
    kinds = [0, 0, 2, 0, 0, 3, 4, 4, 0, 0, 1, 4, 0, 6, 0, 4, 4, 0, 4, 4, 2]
    [run] = compare(["folder"], {"walk": [(kind, 20, 44) for kind in kinds]}, games_dir, tmp_path)
    assert run.result.won


@pytest.mark.parametrize("competition_mode", [False, True])
def test_an_unplayed_game_counts_only_in_competition_mode(games_dir, tmp_path, competition_mode):
    write_game(games_dir, game="idle")
    plays = {"walk": [(kind, 20, 44) for kind in (2, 0, 4, 4, 1, 0, 6, 0, 4, 4, 4, 4)]}
    [run] = compare(["folder"], plays, games_dir, tmp_path, competition_mode)
    assert run.result.won


@pytest.mark.slow
@needs_games
@needs_shared
@pytest.mark.parametrize("kind", ["", "messy", "server"])
def test_the_recorded_traces(kind, tmp_path):
    traces = [load_trace(name) for name in TRACES if name[5:] == kind]
    runs = compare(GAMES, {trace["game"]: trace["actions"] for trace in traces}, GAMES_DIR, tmp_path)
    assert [run.result.score for run in runs] == pytest.approx([trace["score"] for trace in traces], abs=0.01)
