import json
import sqlite3
import tracemalloc

import gymnasium as gym
import imageio.v3 as imageio
import numpy as np
import pytest
from typer.testing import CliRunner

import vista_gym
from tests.support.players import solution
from tests.support.shared import DATA, GAMES_DIR, load_trace, needs_games, needs_shared
from tests.support.toys import Follower, same_frames
from vista_gym import Run, export, import_recording, run, verify
from vista_gym.cli import build_app
from vista_gym.memory import codec
from vista_gym.outputs import video as video_export
from vista_gym.outputs.recordings import lines

MESSY = [(0, 0, 0), (1, 0, 0), (0, 0, 0), (6, 3, 4), *solution("gen-slide", 3)]


@pytest.fixture(scope="module")
def played(tmp_path_factory):
    folder = tmp_path_factory.mktemp("played") / "run"
    assert run("gen-slide", Follower(MESSY), folder, seed=3).won
    return folder


@pytest.fixture(scope="module")
def events(played):
    return [json.loads(line) for line in export(played, played.parent / "a.jsonl").read_text().splitlines()][:8]


def save(folder, events):
    (folder / "in.jsonl").write_text("".join(json.dumps(event) + "\n" for event in events))
    return folder / "in.jsonl"


def changed(event, **data):
    return {**event, "data": event["data"] | data}


def test_a_run_survives_export_and_import_unchanged(played, tmp_path):
    original, copy = Run.open(played), import_recording(export(played, tmp_path / "a.jsonl"), tmp_path / "copy")
    assert (copy.turns, copy.task) == (original.turns, original.task)
    assert same_frames(copy.memory, original.memory)
    assert (copy.result.score, copy.result.end_reason, copy.result.cost) == (original.result.score, "win", None)
    assert copy.settings.game == original.settings.game
    assert verify(copy.folder)


def test_a_recording_imports_however_it_was_saved(events, tmp_path):
    text = "\r\n\r\n".join(json.dumps(event) for event in [events[0], {"data": {"tokens": 3}}, *events])
    (tmp_path / "in.jsonl").write_bytes(text.encode("utf-8-sig"))
    assert import_recording(tmp_path / "in.jsonl", tmp_path / "run").result.actions == 7


@pytest.mark.parametrize(
    ("data", "says"),
    [
        ({"frame": [[[0] * 64] * 64]}, "ACTION1 gives another frame"),
        ({"frame": [[[16] * 64] * 64]}, "grids of 0 to 15"),
        ({"frame": [[[0] * 63] * 64]}, "64 by 64"),
        ({"frame": [[]] * 1002}, "limit of 1,001"),
        ({"action_input": {"id": 8}}, "from 0 to 7"),
        ({"action_input": {"id": 6, "data": {"x": 64, "y": 0}}}, "x is 64"),
        ({"action_input": None}, "no action_input"),
        ({"levels_completed": 3}, "3 levels are completed"),
        ({"state": "WIN"}, "the game is won, but it is not"),
        ({"guid": "another"}, "second play"),
        ({"full_reset": True}, "second play"),
    ],
)
def test_a_bad_line_is_named_and_leaves_nothing_behind(events, tmp_path, data, says):
    with pytest.raises(ValueError, match=f"line 3: .*{says}"):
        import_recording(save(tmp_path, [*events[:2], changed(events[2], **data)]), tmp_path / "run")
    assert [path.name for path in tmp_path.iterdir()] == ["in.jsonl"]


@pytest.mark.parametrize(
    ("content", "says"),
    [(b"", "no action"), (b'{"data": {"act', "line 1: .*JSON"), (b"\x1f\x8b\x08", "not UTF-8"), (b"[]" * 99, "limit")],
)
def test_a_file_that_is_no_recording_says_so(tmp_path, monkeypatch, content, says):
    monkeypatch.setattr(lines, "MAX_LINE", 100)
    (tmp_path / "in.jsonl").write_bytes(content)
    with pytest.raises(ValueError, match=says):
        import_recording(tmp_path / "in.jsonl", tmp_path / "run")


@pytest.fixture(scope="module")
def won(played):
    return [json.loads(line) for line in export(played, played.parent / "won.jsonl").read_text().splitlines()]


def keeping(events, *names):
    kept = {"game_id", "action_input", *names}
    return [{**event, "data": {k: v for k, v in event["data"].items() if k in kept}} for event in events]


FORMS = pytest.mark.parametrize(
    "names",
    [(), ("state",), ("frame",), ("frame", "state", "levels_completed", "full_reset", "guid")],
    ids=["actions", "states", "frames", "whole"],
)


@FORMS
@pytest.mark.parametrize(
    ("after", "says"),
    [
        ([], ""),
        ([0], "Left out: 1 action after the win on line {}."),
        ([-1, -1], "Left out: 2 actions after the win on line {}."),
        ([0, 2, 2], "Left out: 3 actions after the win on line {}. To import the play that follows, pass --play 2."),
    ],
    ids=["nothing", "reset", "strays", "reset and strays"],
)
def test_what_follows_the_win_is_left_out_and_named(played, won, tmp_path, names, after, says):
    path, says = save(tmp_path, keeping([*won, *(won[i] for i in after)], *names)), says.format(len(won))
    done = CliRunner().invoke(build_app(), ["import", str(path), "--out", str(tmp_path / "run")])
    assert (done.exit_code, done.output.splitlines()[1:]) == (0, [says] * bool(says))
    with Run.open(tmp_path / "run") as copy:
        assert (copy.result.score, copy.result.actions) == (Run.open(played).result.score, len(MESSY))
        assert (copy.result.end_reason, copy.result.detail) == ("win", says)
        assert [event["text"] for event in copy.transcript.events("log")] == [says] * bool(says)
    assert verify(tmp_path / "run")


@FORMS
def test_play_chooses_among_plays_that_end_in_a_win(won, tmp_path, names):
    again = [{"data": event["data"]} for event in won]  # Only a file's first line has the seed.
    path = save(tmp_path, keeping([*won, *again, *again[:3]], *names))
    results = [import_recording(path, tmp_path / str(play), play=play).result for play in (1, 2, 3)]
    assert [(r.won, r.actions, r.detail) for r in results] == [(True, len(MESSY), "")] * 2 + [(False, 2, "")]
    for play in (0, 4):
        with pytest.raises(ValueError, match=f"no play {play}"):
            import_recording(path, tmp_path / "none", play=play)


def test_a_game_that_goes_on_after_our_win_is_refused(won, tmp_path):
    with pytest.raises(ValueError, match=f"line {len(won) + 1}: the game has been won already"):
        import_recording(save(tmp_path, [*won, won[2]]), tmp_path / "run")


def test_import_and_export_overwrite_no_run(played, events, tmp_path):
    with pytest.raises(FileExistsError):
        import_recording(save(tmp_path, events), played)
    with pytest.raises(ValueError, match="own transcript"):
        export(played, played / "transcript.jsonl")


@pytest.mark.slow
def test_a_recording_of_hundreds_of_megabytes_imports_in_flat_memory(events, tmp_path):
    reset = json.dumps(changed(events[1], action_input={"id": 0, "reasoning": "x" * 200_000})) + "\n"
    with save(tmp_path, events[:1]).open("a") as file:
        file.writelines([reset] * 1500)
    tracemalloc.start()
    try:
        assert import_recording(tmp_path / "in.jsonl", tmp_path / "run", renderer="grid").result.actions == 1500
        assert tracemalloc.get_traced_memory()[1] < 20e6 < 300e6 < (tmp_path / "in.jsonl").stat().st_size
    finally:
        tracemalloc.stop()


@needs_games
@needs_shared
def test_the_real_recordings_import_or_are_refused_with_the_true_cause(tmp_path):
    result = import_recording(DATA / "recordings" / "cd82.actions-only.jsonl", tmp_path / "cd82").result
    trace = load_trace("cd82.messy")
    assert (result.score, list(result.level_actions)) == (trace["score"], trace["level_actions"])
    with pytest.raises(ValueError, match="line 2: the action is logged as RESET, but the frame is that of ACTION1"):
        import_recording(DATA / "recordings" / "ls20.recording.jsonl", tmp_path / "ls20")


@needs_games
def test_our_recordings_and_arc_agis_own_are_the_same_format(tmp_path):
    from arcengine import GameAction

    from vista_gym.arc.official import offline_arcade

    arcade = offline_arcade(GAMES_DIR)
    arcade.recordings_dir = str(tmp_path / "theirs")
    game = arcade.make("ft09", save_recording=True)
    game.reset()
    game.step(GameAction.ACTION6, {"x": 38, "y": 38})
    (theirs,) = (tmp_path / "theirs").rglob("*.jsonl")
    ours = export(import_recording(theirs, tmp_path / "run").folder, tmp_path / "ours.jsonl")
    last = [json.loads(path.read_text().splitlines()[-1])["data"] | {"guid": ""} for path in (theirs, ours)]
    assert last[0] == last[1]
    assert Run.open(tmp_path / "run").result.actions == 1


@pytest.mark.parametrize("renderer", [None, "image2x"])
def test_a_gif_has_each_distinct_frame_exactly(played, tmp_path, renderer):
    memory = Run.open(played, renderer).memory
    frames = [memory.inspect(turn, i) for turn in range(4, 8) for i in range(len(memory.frames(turn)))]
    distinct = [frame for i, frame in enumerate(frames) if not i or not np.array_equal(frame, frames[i - 1])]
    gif = imageio.imread(export(played, tmp_path / "a.GIF", renderer=renderer, start=4, end=8), mode="RGB", index=None)
    assert np.array_equal(gif, distinct)


@pytest.mark.parametrize("renderer", ["3d", "text"])
def test_an_mp4_shows_the_run_through_any_renderer(played, tmp_path, renderer):
    video = imageio.imread(export(played, tmp_path / "a.mp4", renderer=renderer, fps=5, end=3), plugin="FFMPEG")
    assert len(video) == sum(turn.frame_count for turn in Run.open(played).turns[:3])
    if renderer == "3d":
        assert np.abs(video[0].astype(int) - Run.open(played, "3d").memory.inspect(0)).mean() < 6
    else:
        assert (video.shape[1:3], video.min() < 100, np.median(video) > 200) == ((896, 896), True, True)


def test_an_export_that_cannot_be_made_is_refused_at_once(played, tmp_path, monkeypatch):
    monkeypatch.setattr(video_export, "MAX_GIF_PIXELS", 512 * 512 * 10)
    with pytest.raises(ValueError, match="a GIF takes 10"):
        export(played, tmp_path / "a.gif")
    with pytest.raises(ValueError, match=r"\.gif, \.mp4, \.jsonl"):
        export(played, tmp_path / "a.avi")
    run("gen-slide", "random", tmp_path / "skipping", frame_skip=2, max_actions=3)
    with pytest.raises(ValueError, match="not one action"):
        export(tmp_path / "skipping", tmp_path / "a.jsonl")
    assert [path.name for path in tmp_path.iterdir()] == ["skipping"]
    assert verify(tmp_path / "skipping")


def test_verify_names_the_first_frame_that_differs_and_a_false_result(tmp_path):
    run("gen-slide", Follower(MESSY[:8]), tmp_path, seed=3)
    claim = (tmp_path / "result.json").read_text()
    (tmp_path / "result.json").write_text(json.dumps(json.loads(claim) | {"score": 99}))
    assert "score is 99" in verify(tmp_path).problem

    with Run.open(tmp_path) as stored:
        turn = next(turn.turn for turn in stored.turns if turn.frame_count > 2)
        frames, before = np.array(stored.memory.frames(turn)), stored.memory.frames(turn - 1)[-1]
    frames[1, 5, 5] ^= 1
    with sqlite3.connect(tmp_path / "memory.sqlite") as db:
        db.execute("UPDATE turns SET frames = ? WHERE id = ?", (codec.pack_frames(frames, before), turn))
    db.close()
    verdict = verify(tmp_path)
    assert (bool(verdict), verdict.turn, verdict.frame) == (False, turn, 1)


def test_verify_needs_neither_the_wrappers_nor_the_function_that_made_an_arc_game(tmp_path):
    def make():
        return vista_gym.FlatActions(gym.make("vista/gen-flip-v0", game_seed=5, reward="rhae"))

    run(make, "random", tmp_path, max_actions=20)
    assert verify(tmp_path).turns == 21
    assert verify(tmp_path)


def test_verify_imports_nothing_that_the_folder_names(tmp_path, monkeypatch):
    run("CartPole-v1", "random", tmp_path, max_actions=3)
    assert verify(tmp_path)
    (tmp_path / "planted.py").write_text("raise SystemExit('This was executed.')")
    monkeypatch.syspath_prepend(tmp_path)
    manifest = (tmp_path / "run.json").read_text()
    (tmp_path / "run.json").write_text(manifest.replace('"game": "CartPole-v1"', '"game": "planted:Other-v0"'))
    with pytest.raises(ValueError, match="If you trust the module"):
        verify(tmp_path)
    judged = manifest.replace('"env_args": {}', '"env_args": {"judge": "openai:gpt-5"}')
    (tmp_path / "run.json").write_text(judged.replace('"suite": "gymnasium"', '"suite": "babyvision"'))
    with pytest.raises(ValueError, match="To pay, pass --env-arg judge="):
        verify(tmp_path)
