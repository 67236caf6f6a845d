import contextlib
import sys
from pathlib import Path

import pytest

import vista_gym
from vista_gym import Run
from vista_gym.runs.fingerprints import source_files
from vista_gym.sweeps.modules import gather, lay_out
from vista_gym.sweeps.snapshots import pack, publish, recover


@pytest.fixture(scope="module")
def snapshots(tmp_path_factory):
    """Of a run under way at each turn, and of the ended run."""
    folder, taken = tmp_path_factory.mktemp("run"), []
    vista_gym.run("gen-slide", "random", folder, max_actions=3, on_progress=lambda _: taken.append(pack(folder)))
    return [*taken, pack(folder)]


def test_a_snapshot_of_a_live_run_has_every_turn_and_needs_no_wal(snapshots, tmp_path):
    for turn, files in enumerate(snapshots[:-1]):
        publish(files, tmp_path)
        with Run.open(tmp_path) as run:
            assert len(run.memory) == turn + 1
            assert [path.name for path in tmp_path.glob("memory*")] == ["memory.sqlite"]


def test_a_resumed_runs_snapshot_takes_the_old_result_away(snapshots, tmp_path):
    publish(snapshots[-1], tmp_path)
    publish(snapshots[-2], tmp_path)
    assert Run.open(tmp_path).result.end_reason == "unfinished"


@pytest.mark.parametrize("renames", range(8))
def test_publishing_that_is_cut_short_leaves_the_old_snapshot_or_the_new(snapshots, tmp_path, monkeypatch, renames):
    old, new, left = snapshots[1], snapshots[-1], iter(range(renames))
    publish(old, tmp_path)
    move = Path.replace

    def failing(source, target):
        if ".part" not in source.name or source.is_dir():  # Not the writing of each file into the draft.
            next(left)
        move(source, target)

    with monkeypatch.context() as patch, contextlib.suppress(StopIteration):
        patch.setattr(Path, "replace", failing)
        patch.setattr(Path, "rename", failing)
        publish(new, tmp_path)
    with Run.open(tmp_path) as run:
        assert run.result.actions == len(run.memory) - 1
    recover(tmp_path)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == (new if renames else old)


def test_only_the_modules_that_the_agent_imports_travel(project, tmp_path):
    sys.path.append(str(project))
    sources = gather([*source_files("lab_agents"), *source_files("numpy")])
    assert {root: set(files) for root, files in sources.items()} == {str(project): {"lab_agents.py", "lab_dice.py"}}
    assert lay_out(sources, tmp_path / "node") == [str(project)]
    (project / "lab_dice.py").write_text("# Another machine's stale copy.")
    (copy,) = lay_out(sources, tmp_path / "node")
    assert "def move" in Path(copy, "lab_dice.py").read_text()
