"""Which runs are the same: their settings and fingerprints."""

import functools
import importlib
import sys
import tempfile
from pathlib import Path

import gymnasium as gym
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import SecretStr

import vista_gym
from tests.support.model_server import ModelServer
from tests.support.players import Player, solution
from vista_agents import Arguments, ExplorerAgent, PolicyAgent, SetupError, ToolDefinition, ToolResult, VistaAgent
from vista_agents.tool_agent import ToolAgent
from vista_gym import Run, RunSpec, run
from vista_gym.runs.comparison import compare
from vista_renderers import registry

KEY, SHORT_KEY = "q7-planted-Zx81", "Zq7x"
TOKENS = "b3Xk9QmT27vLw5Rz8NcY41hd", "Hn62Ws8pKd35Ty9Qe7Gf14Lm"
AGENT = """
from lab import helper

class Agent:
    def __init__(self, depth=2, **arguments):
        self.arguments = arguments

    def play(self, env, context):
        context.log(f"I was made with {self.arguments}.")
        while True:
            env.step((%d, 0, 0))
"""


class Any:
    def __init__(self, depth=2, **arguments):
        self.depth, self.arguments = depth, arguments

    def play(self, env, context):
        env.step((1, 0, 0))


def agent(**arguments):
    return {"name": f"{__name__}:Any", **arguments}


def labels(folder):
    return [row.condition.label for row in vista_gym.report(folder, replays="none").rows]


def compared(first, second):
    return compare(*(RunSpec.of(game="gen-slide", agent=side).stored() for side in (first, second)))


def write(folder, files):
    """Save these files of a project, and forget its modules, as a new process would have."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    for name in [name for name in sys.modules if name.partition(".")[0] in ("lab", "mine")]:
        del sys.modules[name]
    importlib.invalidate_caches()


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.setattr(registry, "_registered", {})
    write(tmp_path, {"mine.py": AGENT % 1, "lab/__init__.py": "", "lab/helper.py": ""})
    yield tmp_path
    write(tmp_path, {})


# Each choice is what it means, and one way to spell that.
SETTINGS = {
    "renderer": [("8", None), ("8", "image"), ("8", "Image8x"), ("8", {"name": "image"}), ("4", "image4x")],
    "stage": [("full", None), ("full", "full"), ("notes", "notes")],
    "env_args": [(0, {}), (0, {"reward": "levels"}), (1, {"reward": "rhae"})],
    "label": [(None, None), ("mine", "mine")],
    "agent.depth": [(2, {}), (2, {"depth": 2}), (2, {"depth": 2.0}), (1, {"depth": 1}), ("yes", {"depth": True})],
    "agent.named_like_a_path": [(0, {"start_dir": 0}), (2, {"start_dir": 2}), ("bfs", {"start_dir": "bfs"})],
    "agent.named_like_a_key": [(text, {"prompt_key": text}) for text in ("v1", "small-7b", "llama-3.1-70b-instruct")],
    "agent.flag": [(flag, {"use_secret": flag}) for flag in (True, False)],
    "agent.declared": [
        (None, {}),
        (None, {"openaiApiKey": KEY}),
        (None, {"PASSWORD": SHORT_KEY}),
        (None, {"api_keys": [KEY, SHORT_KEY]}),
        (None, {"anything": SecretStr(KEY)}),
        (None, {"anything": {"env": "LAB_VARIABLE"}}),
    ],
    "agent.nested": [
        ("a", {"models": [{"id": "a", "headers": {"X-Api-Key": KEY}}]}),
        ("a", {"models": [{"id": "a", "headers": {}}]}),
        ("b", {"models": [{"id": "b", "headers": {}}]}),
    ],
}
FINGERPRINTS = {
    "file.mine.py": [(1, AGENT % 1), (1, (AGENT % 1).replace("\n", "\r\n")), (2, AGENT % 2)],
    "file.lab/helper.py": [(1, "A = 1"), (2, "A = 2")],
    "file.lab/unused.py": [(None, "A = 1"), (None, "A = 2")],
    "file.weights.pt": [(1, "good"), (2, "poor")],
    "file.checkpoint/deep/part": [(1, "x" * 200_000 + "a" + "x" * 200_000), (2, "x" * 400_001)],
    "agent.creds": [(token, {"creds": token}) for token in TOKENS],
    "agent.flags": [(token, {"flags": ["-k", token]}) for token in TOKENS],
}
PLACES = {
    "agent.server": [
        ("8", {"api_base": "http://127.0.0.1:8/v1"}),
        ("8", {"api_base": f"http://me:{KEY}@127.0.0.1:8/v1?api_key={SHORT_KEY}"}),
        ("9", {"api_base": "http://127.0.0.1:9/v1"}),
    ]
}
CHOICES = SETTINGS | FINGERPRINTS | PLACES


@st.composite
def pairs_of_choices(draw):
    first = draw(st.fixed_dictionaries({name: st.sampled_from(values) for name, values in CHOICES.items()}))
    changed = draw(st.lists(st.sampled_from(list(CHOICES)), max_size=3))
    return first, first | {name: draw(st.sampled_from(CHOICES[name])) for name in changed}


@settings(max_examples=80)
@given(pairs_of_choices())
def test_two_runs_share_a_folder_or_a_row_only_when_they_are_the_same_and_no_file_holds_a_key(pair):
    def play(choices, folder):
        write(root, {name[5:]: text for name, (_, text) in choices.items() if name.startswith("file.")})
        arguments = {k: v for name, (_, part) in choices.items() if name.startswith("agent.") for k, v in part.items()}
        arguments |= {"name": "mine:Agent", "weights": str(root / "weights.pt"), "start": "checkpoint"}
        others = {name: value for name, (_, value) in choices.items() if "." not in name}
        return run("gen-slide", arguments, folder, max_actions=1, **others)

    first, second = pair
    differing = {name for name in CHOICES if first[name][0] != second[name][0]}
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as patch:
        patch.chdir(root := Path(scratch))
        patch.setattr(sys, "path", list(sys.path))
        patch.setattr(sys, "dont_write_bytecode", True)
        patch.setenv("LAB_VARIABLE", "read-from-a-variable")
        play(first, "runs/first")
        if differing & SETTINGS.keys():
            with pytest.raises(SetupError, match="holds a different run"):
                play(second, "runs/first")
        elif changed := differing & FINGERPRINTS.keys():
            with pytest.raises(SetupError, match="assume_same") as refusal:
                play(second, "runs/first")
            causes = {"file.checkpoint/deep/part": "checkpoint"}
            assert all(
                f"{causes.get(name, name.removeprefix('file.'))} has changed" in str(refusal.value) for name in changed
            )
        else:
            assert play(second, "runs/first").actions == 1
        play(second, "runs/second")
        assert len(set(labels("runs"))) == (2 if differing else 1)
        stored = b"".join(path.read_bytes() for path in Path("runs").rglob("*") if path.is_file())
        assert [key for key in (KEY, SHORT_KEY, *TOKENS, "read-from-a-variable") if key.encode() in stored] == []
        write(root, {})


def test_assume_same_goes_on_and_is_recorded(project):
    run("gen-slide", "mine:Agent", "run", max_actions=2)
    write(project, {"lab/helper.py": "# A comment."})
    with pytest.raises(SetupError, match=r"lab/helper\.py has changed"):
        run("gen-slide", "mine:Agent", "run", max_actions=3)
    assert Run.open("run").result.actions == 2
    assert run("gen-slide", "mine:Agent", "run", max_actions=3, assume_same=True).actions == 3
    assert run("gen-slide", "mine:Agent", "run", max_actions=4).actions == 4
    (assumption,) = Run.open("run").manifest.assumed_same
    assert (assumption.turn, assumption.causes) == (2, ("lab/helper.py has changed",))
    with pytest.raises(SetupError, match="seed was 0"):
        run("gen-slide", "mine:Agent", "run", seed=1, assume_same=True)


def test_an_agent_that_failed_before_it_did_anything_may_be_mended(project):
    write(project, {"mine.py": AGENT.replace("context.log", "context.lg") % 1})
    with pytest.raises(AttributeError):
        run("gen-slide", "mine:Agent", "run", max_actions=2)
    write(project, {"mine.py": AGENT % 1})
    assert [run("gen-slide", "mine:Agent", "run", max_actions=n).actions for n in (2, 3)] == [2, 3]


def test_a_run_of_a_module_that_was_edited_but_not_reloaded_is_not_one_of_the_new_source(project):
    run("gen-slide", "mine:Agent", "first", max_actions=1)
    (project / "mine.py").write_text(AGENT % 2)
    run("gen-slide", "mine:Agent", "stale", max_actions=1)
    write(project, {})
    with pytest.raises(SetupError, match=r"mine\.py has changed"):
        run("gen-slide", "mine:Agent", "stale", max_actions=1)


def up(observation, info):
    return 1, 0, 0


class Peek(Arguments):
    """Look."""


def peek(context, arguments):
    return ToolResult({})


PEEK = ToolDefinition("peek", Peek, peek)


@pytest.mark.parametrize(
    ("settings", "line"),
    [
        ({"agent": Any(depth=3)}, 'self.settings = {"depth": depth, "arguments": arguments}'),
        ({"agent": PolicyAgent(up)}, 'up.settings = {"version": 1}'),
        ({"agent": PolicyAgent(up, name="ppo")}, 'up.settings = {"version": 1}'),
        ({"agent": agent(model=Any())}, 'self.settings = {"depth": depth, "arguments": arguments}'),
        ({"wrappers": [lambda env: env]}, 'function.settings = {"version": 1}'),
        ({"game": lambda: gym.make("vista/gen-slide-v0")}, 'function.settings = {"version": 1}'),
    ],
)
def test_what_has_no_settings_stops_with_the_line_to_add_and_is_not_pooled_on_one_game_and_seed(
    tmp_path, settings, line
):
    settings = {"game": "gen-slide", "agent": "random", "max_actions": 2} | settings
    result = run(**settings, folder=tmp_path / "a")
    with pytest.raises(SetupError, match="assume_same") as refusal:
        run(**settings, folder=tmp_path / "a")
    assert line in str(refusal.value)
    assert run(**settings, folder=tmp_path / "a", assume_same=True).actions == result.actions
    assert len(Run.open(tmp_path / "a").manifest.assumed_same) == 1
    run(**settings, folder=tmp_path / "b", seed=1)
    assert len(set(labels(tmp_path))) == 1
    run(**settings, folder=tmp_path / "c")
    assert len(set(labels(tmp_path))) == 2


def test_a_run_that_began_without_settings_goes_on_with_them_once_it_is_assumed_the_same(tmp_path):
    run("gen-slide", PolicyAgent(up), tmp_path, max_actions=1)
    declared = PolicyAgent(up, settings={"version": 1})
    with pytest.raises(SetupError, match="had no `settings` when the run began"):
        run("gen-slide", declared, tmp_path, max_actions=2)
    assert run("gen-slide", declared, tmp_path, max_actions=2, assume_same=True).actions == 2
    assert run("gen-slide", declared, tmp_path, max_actions=3).actions == 3


@pytest.mark.parametrize(
    "settings",
    [
        {"agent": ExplorerAgent()},
        {"agent": PolicyAgent(up, settings={"version": 1})},
        {"wrappers": [functools.partial(vista_gym.LevelActionLimit, factor=9), gym.wrappers.RecordEpisodeStatistics]},
    ],
)
def test_what_is_declared_or_comes_from_a_library_resumes(tmp_path, settings):
    settings = {"game": "gen-slide", "agent": "random", "folder": tmp_path} | settings
    assert [run(**settings, max_actions=n).actions for n in (1, 2)] == [1, 2]


def test_an_object_without_settings_is_described_by_the_json_among_its_constructors_attributes():
    class Search:
        def __init__(self, depth, model, lost):
            self.depth, self.model, self.visits = depth, model, 7

        play = Any.play

    stored = RunSpec.of(game="gen-slide", agent=Search([1, 2], object(), 3)).stored().settings.agent
    assert stored == {"name": f"{__name__}:{Search.__qualname__}", "depth": [1, 2]}


@pytest.mark.parametrize(
    "make",
    [
        lambda n: PolicyAgent(up, settings={"version": n}),
        lambda n: agent(checkpoint=f"s3://bucket/{n}.pt"),
        lambda n: agent(model_path=f"org/model-{n}"),
        lambda n: agent(weights_url=f"https://host.test/{n}.pt"),
        lambda n: agent(route=f"/v{n}/chat"),
        lambda n: agent(num_secrets=n),
        lambda n: agent(words=["the", "password", f"is{n}"]),
    ],
)
def test_agents_that_differ_in_a_setting_are_different(make):
    assert compared(make(1), make(1)) == type(compared(make(1), make(1)))()
    assert compared(make(1), make(2)).settings


def test_a_tool_by_name_is_known_by_its_source_and_one_as_an_object_needs_settings(project):
    write(project, {"mine.py": f"from {__name__} import PEEK"})

    def stored(tool):
        return RunSpec.of(game="gen-slide", agent=VistaAgent("openai:m", tools=[tool])).stored()

    by_name = stored("mine:PEEK")
    assert compare(by_name, stored("mine:PEEK")).doubts == []
    write(project, {"mine.py": f"from {__name__} import PEEK  # Edited."})
    assert compare(by_name, stored("mine:PEEK")).doubts == ["mine.py has changed"]
    assert list(stored(PEEK).undeclared) == ["agent.tools.0.handler"]


def test_an_edited_prompt_file_stops_the_run_and_another_file_makes_another_run(project):
    def of(name):
        return RunSpec.of(game="gen-slide", agent={"model": "openai:m", "prompt": name}).stored()

    write(project, {"a.txt": "Win.", "b.txt": "Lose."})
    before = of("a.txt")
    assert compare(before, of("b.txt")).settings
    write(project, {"a.txt": "Win fast."})
    assert (compare(before, of("a.txt")).settings, compare(before, of("a.txt")).changed) == ([], ["a.txt has changed"])


VIEW = """
from dataclasses import dataclass
from vista_renderers import Image2D, register_renderer

@dataclass(frozen=True)
class Dim(Image2D):
    def render(self, grid):
        return super().render(grid) // %d

register_renderer("dim", Dim)
"""


def test_verify_and_the_replay_say_that_a_users_renderer_has_changed(project):
    write(project, {"mine.py": VIEW % 2})
    importlib.import_module("mine")
    view = {"name": "recolor", "renderer": "dim"}
    run("gen-slide", "random", "run", renderer=view, max_actions=2)
    assert vista_gym.verify("run")
    assert "has changed" not in vista_gym.view("run").read_text()
    vista_gym.report("run", out="report")
    write(project, {"mine.py": VIEW % 4})
    registry._registered.clear()
    assert "mine.py has changed" in vista_gym.verify("run").problem
    importlib.import_module("mine")
    assert "mine.py has changed" in vista_gym.verify("run").problem
    assert "mine.py has changed" in vista_gym.view("run").read_text()
    vista_gym.report("run", out="report")
    assert "mine.py has changed" in next(Path("report/replays").iterdir()).read_text()
    run("gen-slide", "random", "run", renderer=view, max_actions=3, assume_same=True)
    assert "mine.py has changed" in vista_gym.verify("run").problem


class Logs:
    def __init__(self, log, checkpoint=None):
        self.settings = {"log": log, "checkpoint": checkpoint}

    def play(self, env, context):
        while True:
            with Path(self.settings["log"]).open("a") as file:
                file.write("step\n")
            env.step((1, 0, 0))


def test_a_file_that_the_agent_writes_is_not_known_by_its_content(project):
    (project / "logs").mkdir()
    for name, log in {"text": "logs/a.txt", "path": project / "b.txt", "absolute": str(project / "c.txt")}.items():
        assert [run("gen-slide", Logs(log), name, max_actions=n).actions for n in (1, 2, 3)] == [1, 2, 3]


def test_a_checkpoint_may_move_but_another_one_is_another_run(project):
    def play(checkpoint, actions):
        return run("gen-slide", Logs("log.txt", checkpoint), "run", max_actions=actions).actions

    write(project, {"a/latest/weights": "a", "b/latest/weights": "b"})
    assert play(project / "a/latest", 1) == 1
    (project / "a").rename("moved")
    with pytest.raises(SetupError, match="latest is gone"):
        play(project / "a/latest", 2)
    assert play(project / "moved/latest", 2) == 2
    with pytest.raises(SetupError, match="which holds something else"):
        play(project / "b/latest", 3)


def test_an_argument_that_the_agent_gains_later_changes_nothing_at_its_default(tmp_path, monkeypatch):
    result = run("gen-slide", agent(), tmp_path)
    monkeypatch.setattr(Any, "__init__", lambda self, depth=2, verbose=False: None)
    assert run("gen-slide", agent(), tmp_path) == result
    with pytest.raises(SetupError, match="verbose was False"):
        run("gen-slide", agent(verbose=True), tmp_path)
    monkeypatch.setattr(Any, "__init__", lambda self, depth=3: None)
    with pytest.raises(SetupError, match="depth was 2 and is now 3"):
        run("gen-slide", agent(), tmp_path)


def test_a_server_may_change_its_port_between_games_and_stay_one_condition(tmp_path):
    for port, game in enumerate(["gen-slide", "gen-flip"], 8):
        run(game, agent(url=f"http://127.0.0.1:{port}"), tmp_path / game)
    assert len(set(labels(tmp_path))) == 1


def test_two_functions_that_make_one_game_are_two_conditions(project):
    make = "def {}(): return gym.make('vista/gen-slide-v0', game_seed={})\n"
    write(project, {"mine.py": "import gymnasium as gym\n" + make.format("easy", 1) + make.format("hard", 2)})
    for seed, name in enumerate(["easy", "hard"]):
        assert [run(f"mine:{name}", "random", f"runs/{name}", max_actions=n, seed=seed).actions for n in (1, 2)] == [
            1,
            2,
        ]
    assert labels("runs") == ["game=mine:easy()", "game=mine:hard()"]
    assert vista_gym.verify("runs/easy", game="mine:easy")


def test_a_label_names_a_condition_but_never_pools_different_settings(tmp_path):
    for name, depth, label in ("a", 1, "shallow"), ("b", 2, "deep"), ("c", 3, "deep"), ("d", 1, None):
        run("gen-slide", agent(depth=depth), tmp_path / name, label=label)
    assert labels(tmp_path) == ["shallow", "deep / depth=2", "deep / depth=3", f"{__name__}:Any / image"]


@pytest.mark.parametrize("budget", [{"max_actions": 3}, {"max_tokens": 10}, {"max_cost": 1e-9}, {"max_hours": 1e-9}])
def test_a_run_is_never_given_a_budget_that_it_has_passed(tmp_path, budget):
    with ModelServer(Player(solution("gen-slide"))) as server:
        player = VistaAgent(**server.model_args("chat"), prices={"input": 1, "output": 1})
        run("gen-slide", player, tmp_path, max_actions=5)
        with pytest.raises(SetupError, match="past that budget"):
            run("gen-slide", player, tmp_path, **{"max_actions": 5} | budget)
    assert Run.open(tmp_path).manifest.budgets.max_actions == 5


def test_a_new_standard_prompt_is_recorded_on_resume_and_keeps_runs_apart(tmp_path, monkeypatch):
    def play(game, name, actions):
        with ModelServer(Player(solution(game))) as server:
            run(game, VistaAgent(**server.model_args("chat")), tmp_path / name, max_actions=actions)

    play("gen-slide", "a", 2), play("gen-flip", "b", 2)
    assert len(set(labels(tmp_path))) == 1
    monkeypatch.setattr(ToolAgent, "system_prompt", lambda self, controls: "A later prompt.")
    play("gen-echo", "c", 2)
    assert len(set(labels(tmp_path))) == 2
    play("gen-slide", "a", 3)
    (change,) = Run.open(tmp_path / "a").manifest.interface_changes
    assert (change.turn, change.prompt) == (2, "A later prompt.")
