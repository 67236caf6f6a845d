"""The probe's questions, its env and `reader`."""

import hashlib
from collections import Counter
from itertools import pairwise, product

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import vista_gym
from tests.gym.suites.probe_solver import solve
from tests.support.shared import needs_games
from vista_agents import SetupError
from vista_gym import Run
from vista_gym.suites.probe import rules, rules_reader
from vista_gym.suites.probe.env import ProbeEnv
from vista_gym.suites.probe.item import COUNT, DIFFICULTIES, POINT
from vista_gym.suites.probe.questions import BOARDS, Slot
from vista_gym.suites.probe.suite import SUITE
from vista_renderers import is_lossless, make_renderer, renderer_names

LOSSLESS = [
    *(name for name in renderer_names() if is_lossless(make_renderer(name))),
    {"name": "text", "style": "objects"},
    {"name": "clutter", "renderer": {"name": "reorient", "mirror": True, "renderer": "skin"}},
    {"name": "schedule", "renderers": ["image", "3d", "text"], "every": 1},
]


def items(each, boards="generated", kinds=None, difficulties=DIFFICULTIES):
    for kind, difficulty, number in product(kinds or BOARDS[boards].kinds, difficulties, range(each)):
        yield Slot(boards, kind, difficulty, number % 7, number).draw()


@pytest.mark.parametrize(
    ("boards", "each"),
    [
        ("generated", 12),
        pytest.param("official", 3, marks=needs_games),
        pytest.param("generated", 400, marks=pytest.mark.slow),
        pytest.param("official", 100, marks=[needs_games, pytest.mark.slow]),
    ],
)
def test_an_independent_solver_finds_exactly_one_answer_and_it_is_the_key(boards, each):
    for item in items(each, boards):
        (found,) = solve(item.text, item.frames)
        if isinstance(found, int):
            assert [n for n in range(64) if item.verdict((COUNT, n, 0)) == "right"] == [found]
        else:
            assert found and all(item.verdict((POINT, *cell)) == "right" for cell in found)
            assert item.key.side**2 == len(found) or item.text.startswith("Frame 1 differs")


@pytest.mark.parametrize("difficulty", DIFFICULTIES)
def test_the_best_constant_answer_scores_under_ten_per_cent(difficulty):
    hits = np.zeros((64, 64))
    for item in items(50, kinds=["point", "odd", "change", "copy"], difficulties=[difficulty]):
        hits[item.key.cells] += 1
    assert hits.max() < 0.1 * 200
    if difficulty == 1:  # It has the fewest counts, and it takes many draws to tell 8% from 10%.
        counts = Counter(item.key for item in items(3000, kinds=["count"], difficulties=[1]))
        assert max(counts.values()) < 0.1 * counts.total()


def test_a_seeds_questions_never_change():
    """If they must, raise the env's VERSION with this digest."""
    asked = b"".join(f"{item.text}{item.key}".encode() + np.array(item.frames).tobytes() for item in items(1))
    assert hashlib.sha256(asked).hexdigest()[:16] == "b240352b642b1a9b"


def test_a_question_has_one_name_and_one_grid_whatever_the_view_and_the_other_questions():
    def asked(seed=3, **arguments):
        env = ProbeEnv(**arguments)
        infos = [env.reset(seed=seed)[1]]
        names = [name for name, _ in infos[0]["question_list"]]
        infos += [env.step((0, 0, 0))[4] for _ in names[1:]]
        return {name: np.array(info["frames"]).tobytes() for name, info in zip(names, infos, strict=True)}

    whole = asked(questions=50, renderer="text")
    assert len(set(whole.values())) == 50
    assert asked(questions=4, renderer="skin", kinds="copy,odd", difficulty=4).items() < whole.items()
    assert not set(asked(seed=4, questions=50, renderer="text").values()) & set(whole.values())


def test_the_env_passes_gymnasiums_checker():
    check_env(gym.make("vista/probe-v0", questions=3).unwrapped)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"questions": 0}, "from 1 to 2000, not 0"),
        ({"questions": True}, "from 1 to 2000, not True"),
        ({"difficulty": 6}, "1, 2, 3, 4, 5, not 6"),
        ({"kinds": []}, "point, count, odd, change, copy"),
        ({"kinds": "count", "boards": "official"}, "On official boards, kinds must be one or more of change, copy"),
        ({"boards": "real"}, "generated"),
        ({"look_back": "false"}, "true or false"),
        ({"renderer": {"name": "degrade", "renderer": "text", "noise": 9}}, "picture"),
    ],
)
def test_a_bad_setting_says_what_is_valid(arguments, message):
    with pytest.raises(ValueError, match=message):
        ProbeEnv(**arguments)


def read(folder, renderer, questions=25, **env_args):
    return vista_gym.run("probe", "reader", folder, renderer=renderer, env_args={"questions": questions, **env_args})


@pytest.mark.parametrize("renderer", LOSSLESS, ids=str)
def test_reader_scores_100_under_every_lossless_view(tmp_path, renderer):
    assert read(tmp_path, renderer).score == 100


@needs_games
def test_reader_scores_100_on_the_official_frames(tmp_path):
    assert read(tmp_path, "skin", 20, boards="official").score == 100


@pytest.mark.parametrize(("damage", "values"), [("noise", [0, 90, 140, 400]), ("blur", [0, 3, 32])])
def test_reader_falls_to_chance_as_the_damage_rises(tmp_path, damage, values):
    scores = [read(tmp_path / str(value), {"name": "degrade", damage: value}, 50).score for value in values]
    assert scores[0] == 100 and scores[-1] < 10
    assert all(before > after for before, after in pairwise(scores))


def test_reader_refuses_a_game(tmp_path):
    with pytest.raises(SetupError, match="Try explorer"):
        vista_gym.run("gen-slide", "reader", tmp_path)


def test_unanswered_questions_have_no_score_until_the_run_is_resumed(tmp_path):
    settings = {"renderer": "3d", "env_args": {"questions": 10}}
    assert vista_gym.run("probe", "reader", tmp_path, max_actions=4, **settings).score == 40
    with Run.open(tmp_path) as run:
        assert [question.score for question in SUITE.questions(run.turns)] == [100] * 4 + [None] * 6
    assert vista_gym.run("probe", "reader", tmp_path, **settings).score == 100
    assert vista_gym.verify(tmp_path)
    assert vista_gym.view(tmp_path).exists()


@pytest.mark.parametrize("numbers", [1, pytest.param(12, marks=pytest.mark.slow)])
def test_the_keys_of_rules_boards_can_be_read_off_their_frames(numbers):
    asked = list(product(BOARDS["rules"].kinds, range(1, 6), range(numbers)))
    for kind, difficulty, number in asked:
        item = Slot("rules", kind, difficulty, 5, number).draw()
        assert item.verdict(rules_reader.answer(kind, *item.frames)) == "right", (kind, difficulty, number)


def test_a_rules_question_shows_a_frame_that_the_game_itself_gives():
    position = next(rules.positions(np.random.RandomState(1), 2, np.random.RandomState(0)))
    seed = rules.FIRST_GAME + int(np.random.RandomState(0).randint(rules.FIRST_GAME))
    with gym.make("vista/gen-rules-v1", renderer="grid") as env:
        frame, _ = env.reset(seed=seed, options={"level": 3})
        for action in position.level.solution[: position.actions]:
            frame = env.step(action)[0]
    assert np.array_equal(frame, position.draw())


@pytest.mark.parametrize(("given", "tools"), [({}, 2), ({"look_back": False}, 0), ({"boards": "generated"}, 0)])
def test_rules_boards_offer_looking_back_by_default(given, tools):
    assert len(gym.make("vista/probe-v0", **{"boards": "rules"} | given).unwrapped.controls.brief.tools) == tools


def test_the_batches_share_out_the_questions_and_each_has_every_kind_and_difficulty():
    def asked(**batch):
        return gym.make("vista/probe-v0", questions=50, **batch).reset(seed=0)[1]["question_list"]

    batches = [asked(batch=batch) for batch in range(10)]
    assert sorted(question for batch in batches for question in batch) == sorted(asked())
    for batch in batches:
        slots = [Slot.named(name) for name, _ in batch]
        assert len({slot.kind for slot in slots}) == len({slot.difficulty for slot in slots}) == 5
    with pytest.raises(ValueError, match="batches 0 to 9"):
        asked(batch=10)
