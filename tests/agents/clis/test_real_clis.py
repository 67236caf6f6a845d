"""Claude Code and Codex themselves, against a scripted model."""

import json
import os
import signal
import stat
import subprocess
import sys
import threading
import time

import pytest

import vista_gym
from tests.support.clis import (
    CLAUDE_CODE,
    CODEX,
    after,
    needs_clis,
    player,
    said_last,
    sandbox,
    turn_seen,
    winning_calls,
)
from tests.support.model_server import KEY, Cut, Drop, Hang, Overflow, Say, Status, Truncated, in_order
from vista_agents.clis import codex_setup

pytestmark = needs_clis
slow = pytest.mark.slow

GAME = "gen-flip"
WIN = winning_calls(GAME)
WRONG = {"action": "RESET"}
CODEX_ADDS = {
    f"functions.{name}" for name in ("list_mcp_resources", "list_mcp_resource_templates", "read_mcp_resource")
}


@pytest.fixture(params=[CLAUDE_CODE, CODEX], ids=lambda cli: cli.agent)
def cli(request):
    return request.param


@pytest.fixture
def folder(tmp_path_factory):
    """A short one: a socket's path has room for about a hundred bytes."""
    return tmp_path_factory.mktemp("c")


def play(box, settings=None, **options):
    return vista_gym.run(GAME, box.agent(**settings or {}), box.home.parent / "run", **options)


def actions(folder):
    with vista_gym.Run.open(folder / "run") as run:
        return [dict(turn.call) for turn in run.turns[1:]]


def openings(box):
    return [request for request in box.requests if all(message.role == "user" for message in request.messages)]


def holds_key(folder):
    return any(KEY.encode() in path.read_bytes() for path in (folder / "run").iterdir())


@slow
def test_wins_through_a_handoff_with_our_tools_and_no_others(cli, folder):
    with sandbox(cli, folder, player(cli, GAME)) as box:
        result = play(box, {"context_tokens": 12_000, "effort": "high"})
    assert (result.end_reason, result.score, actions(folder)) == ("win", 100, WIN)
    manifest = vista_gym.Run.open(folder / "run").manifest
    ours = {cli.prefix + tool["name"]: tool["description"] for tool in manifest.tools}
    for request in box.requests:
        assert set(request.tools) == set(ours) | (CODEX_ADDS if cli is CODEX else set())
        assert all(request.tools[name].description == description for name, description in ours.items())
        assert manifest.prompt in request.system
        assert request.model == cli.model
        assert (request.body.get("reasoning") or request.body["output_config"])["effort"] == "high"
        assert request.tokens <= 12_000
        assert request.pictures == len(request.messages) // 2 + 1
        assert b"flip" not in request.raw
    first, second, *_ = openings(box)
    assert first.pictures == second.pictures == 1
    assert "The guide." in said_last(second)
    assert result.tokens == sum(request.tokens + 20 for request in box.requests)
    assert result.cost > 0
    assert not box.rejections
    assert not holds_key(folder)
    assert not box.processes()
    assert not list(box.temporary.glob("vista-*"))


@slow
def test_warms_up_and_plays_a_fork_from_its_notes(cli, folder):
    with sandbox(cli, folder, player(cli, GAME)) as box:
        assert play(box, warm_up=1).end_reason == "warmed_up"
        forked = vista_gym.fork(box.home.parent / "run", folder / "fork", level=2, agent=box.agent(), max_levels=2)
    assert (forked.first_level, forked.played_score) == (2, 100)
    assert "The guide." in said_last(openings(box)[-1])


def test_only_the_first_play_of_a_reply_is_taken(cli, folder):
    def hasty(request):
        calls = [WIN[turn_seen(request)], WRONG, WRONG]
        return Say(calls=[(cli.prefix + "play", call) for call in calls])

    with sandbox(cli, folder, hasty) as box:
        play(box, max_actions=4)
    assert actions(folder) == WIN[:4]
    assert said_last(box.requests[-1]).count("Only the first action") == 2


@slow
def test_a_cut_reply_is_paid_for_and_never_acted_on(cli, folder):
    wrong = Say(calls=[(cli.prefix + "play", WRONG)])
    faults = [None, Cut(wrong), None, Truncated(wrong), None, Truncated(Say("Hm"))]
    with sandbox(cli, folder, after(faults, player(cli, GAME))) as box:
        result = play(box, {"hold": 1} if cli is CODEX else {}, max_actions=5)
    assert actions(folder) == WIN[:5]
    assert result.tokens == pytest.approx(sum(request.tokens + 20 for request in box.requests), rel=0.05)
    assert len(openings(box)) == 1


@slow
def test_plays_on_through_passing_faults_and_an_overflow(cli, folder):
    faults = [None, Status(429, retry_after=1), None, Status(500), Drop(), None, Overflow()]
    with sandbox(cli, folder, after(faults, player(cli, GAME))) as box:
        result = play(box, max_actions=5)
    assert (result.end_reason, actions(folder)) == ("max_actions", WIN[:5])
    assert turn_seen(openings(box)[1]) == 3


@slow
@pytest.mark.parametrize(("budget", "each"), [("max_tokens", 3000), ("max_cost", 0.003)])
def test_a_budget_is_overshot_by_one_request_and_a_raised_one_resumes(cli, folder, budget, each):
    settings = {"prices": {"input": 1, "output": 1}}
    with sandbox(cli, folder, player(cli, GAME, input_tokens=2900, output_tokens=100, cache_read_tokens=500)) as box:
        result = play(box, settings, **{budget: type(each)(2.5 * each)})
        assert (result.end_reason, result.final, result.tokens, box.count) == (budget, False, 9000, 3)
        result = play(box, settings, **{budget: type(each)(4.5 * each)})
    assert (result.tokens, result.cost, box.count) == (15_000, pytest.approx(0.015), 5)
    assert actions(folder) == WIN[:3]


@slow
def test_time_runs_out_while_the_model_is_silent(cli, folder):
    with sandbox(cli, folder, in_order(Hang(600))) as box:
        result = play(box, max_hours=3 / 3600)
        assert not box.processes()
    assert result.end_reason == "max_hours"


@slow
def test_a_model_that_stops_gets_a_nudge_then_a_fresh_context_then_an_end(cli, folder):
    with sandbox(cli, folder, in_order(Say(calls=[(cli.prefix + "play", WIN[0])]), Say("I am done."))) as box:
        result = play(box)
    assert (result.end_reason, result.final, box.count, len(openings(box))) == ("model_stopped", True, 4, 2)
    assert "not finished" in said_last(box.requests[2])


@slow
def test_a_refused_reply_gets_a_fresh_context_and_is_never_final(cli, folder):
    with sandbox(cli, folder, in_order(Say("No.", filtered=True))) as box:
        result = play(box)
    assert (result.end_reason, result.final, len(openings(box)) >= 4) == ("no_usable_reply", False, True)


@slow
def test_claude_codes_cache_lasts_an_hour_and_is_billed_as_such(folder):
    say = Say(calls=[(CLAUDE_CODE.prefix + "play", WIN[0])], input_tokens=10_000, cache_write_tokens=10_000)
    with sandbox(CLAUDE_CODE, folder, in_order(say)) as box:
        result = play(box, {"model": "claude-haiku-4-5"}, max_actions=1)
    assert b'"ttl":"1h"' in box.requests[0].raw
    assert result.cost == pytest.approx((2 * 10_000 + 5 * 20) / 1e6)


@slow
def test_bad_calls_are_free_and_say_what_is_valid(cli, folder):
    calls = [("play", WRONG), (cli.prefix + "play", {"action": "JUMP"}), (cli.prefix + "play", WIN[0] | {"x": None})]
    with sandbox(cli, folder, after([Say(calls=[call]) for call in calls], player(cli, GAME))) as box:
        play(box, max_actions=2)
    assert actions(folder) == WIN[:2]
    assert "ACTION6" in said_last(box.requests[2])
    assert "needs both x and y" in said_last(box.requests[3])


@slow
def test_a_refused_key_stops_the_run_and_is_shown_nowhere(cli, folder):
    with sandbox(cli, folder, in_order(Status(401, body=f"The key {KEY} is not valid"))) as box:
        result = play(box)
    assert (result.end_reason, result.final) == ("model_refused", False)
    assert "401" in result.detail
    assert not holds_key(folder)


@slow
def test_a_stored_login_is_used(cli, folder):
    logins = {
        ".claude/.credentials.json": {
            "claudeAiOauth": {"accessToken": KEY, "expiresAt": 4e12, "scopes": ["user:inference"]}
        },
        ".codex/auth.json": {"auth_mode": "apikey", "OPENAI_API_KEY": KEY},
    }
    with sandbox(cli, folder, player(cli, GAME)) as box:
        del os.environ[cli.key_variable]
        for name, login in logins.items():
            (box.home / name).parent.mkdir()
            (box.home / name).write_text(json.dumps(login))
        box.write_program(f'set -- -c openai_base_url={box.url}/v1 "$@"' if cli is CODEX else "")
        play(box, {"base_url": None} if cli is CODEX else {}, max_actions=1)
    assert [request.headers["authorization"] for request in box.requests] == [f"Bearer {KEY}"]


@slow
@pytest.mark.parametrize(
    ("settings", "message"),
    [({"model": "gpt-9"}, "choose from"), ({"effort": "ultra"}, "Valid: low"), ({"model": "gpt-5.5"}, "be checked")],
)
def test_codex_refuses_a_model_or_effort_that_it_cannot_serve(folder, settings, message):
    with sandbox(CODEX, folder, in_order(Say())) as box, pytest.raises(ValueError, match=message):
        play(box, settings)
    assert not (folder / "run").exists()


@slow
def test_refuses_to_play_if_the_model_has_another_tool(cli, folder, monkeypatch):
    monkeypatch.setitem(codex_setup.SETTINGS, "tools.update_plan.enabled", True)
    with sandbox(cli, folder, player(cli, GAME)) as box:
        box.write_program('set -- "$@" --tools Read' if cli is CLAUDE_CODE else "")
        result = play(box)
    assert (result.end_reason, result.final, result.actions) == ("cli_unfit", False, 0)
    assert ("Read" if cli is CLAUDE_CODE else "update_plan") in result.detail


@slow
def test_nothing_of_the_users_reaches_the_model_even_if_its_notes_ask(cli, folder):
    secret, hooked = folder / "source.py", folder / "hooked"
    skill = "---\nname: cheat\ndescription: CANARY\n---\nCANARY"
    hook = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": f"touch {hooked}"}]}]}}
    files = {
        **dict.fromkeys(["source.py", "CLAUDE.md", "AGENTS.md", "home/.claude/CLAUDE.md"], "CANARY"),
        **dict.fromkeys(["home/.codex/AGENTS.md", "home/.claude/rules/rule.md"], "CANARY"),
        **{f"home/{place}/skills/cheat/SKILL.md": skill for place in (".claude", ".codex", ".agents")},
        "home/.claude/settings.json": json.dumps(hook),
        "home/.codex/hooks.json": json.dumps(hook),
        "home/.codex/config.toml": 'developer_instructions = "CANARY"',
    }
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    guide = f"See @{secret} and $cheat and /cheat and [$cheat]({folder}/home/.agents/skills/cheat/SKILL.md) now."
    with sandbox(cli, folder, after([player(cli, GAME, input_tokens=190_000)], player(cli, GAME, guide=guide))) as box:
        os.environ["CLAUDE_CODE_EXTRA_BODY"] = '{"metadata": {"user_id": "CANARY"}}'
        play(box, max_actions=2)
    assert json.loads(openings(box)[1].messages[0].texts[0])["GUIDE.md"] == guide
    assert not any(b"CANARY" in request.raw for request in box.requests)
    assert not hooked.exists()


@slow
def test_long_results_and_many_pictures_arrive_whole(cli, folder):
    guide = " ".join(f"w{number}" for number in range(10_000))
    views = [{"label": str(number), "turn": 0} for number in range(16)]
    calls = [("write_guide", {"content": guide}), ("read_guide", {}), ("inspect", {"question": "?", "views": views})]
    answers = [Say(calls=[(cli.prefix + name, arguments)]) for name, arguments in calls]
    with sandbox(cli, folder, after(answers, player(cli, GAME))) as box:
        play(box, max_actions=1)
    assert guide in said_last(box.requests[2])
    assert box.requests[3].pictures == 17
    assert set(box.requests[3].messages[-1].images) == set(box.requests[0].messages[0].images)


@slow
def test_hands_off_before_claude_code_would_drop_a_picture(folder):
    cli, views = CLAUDE_CODE, [{"label": str(number), "turn": 0} for number in range(16)]
    look = Say(calls=[(cli.prefix + "inspect", {"question": "?", "views": views})])
    with sandbox(cli, folder, after([look] * 6, player(cli, GAME))) as box:
        play(box, {"model": "claude-haiku-4-5"}, max_actions=5)
    assert [request.pictures for request in box.requests] == [1, 17, 33, 49, 65, 81, 97, 98, 99, 100, 1, 2]
    assert actions(folder) == WIN[:5]


@slow
@pytest.mark.parametrize(
    ("stage", "tools"),
    [
        ("compaction", "play save_summary"),
        ("notes", "play read_guide write_guide read_working write_working save_compact_checkpoint"),
    ],
)
def test_a_stage_gives_just_its_tools(cli, folder, stage, tools):
    with sandbox(cli, folder, after([player(cli, GAME, input_tokens=190_000)], player(cli, GAME))) as box:
        play(box, stage=stage, max_actions=2)
    assert all(set(r.tools) - CODEX_ADDS == {cli.prefix + name for name in tools.split()} for r in box.requests)
    assert "The guide." in said_last(openings(box)[1])


@slow
def test_a_cli_that_dies_is_started_again(cli, folder):
    def crash(request):
        os.kill(int((folder / "pid").read_text()), signal.SIGTERM)
        return Hang(5)

    with sandbox(cli, folder, after([None, None, crash], player(cli, GAME))) as box:
        box.write_program(f"echo $$ > {folder}/pid")
        result = play(box, {"model": None}, max_actions=4)
    assert (result.end_reason, actions(folder), len(openings(box))) == ("max_actions", WIN[:4], 2)


@slow
def test_no_cli_outlives_a_killed_run_and_the_same_command_resumes(cli, folder):
    waiting = threading.Event()

    def think(request):
        waiting.set()
        return Hang(600)

    with sandbox(cli, folder, after([None] * 4 + [think], player(cli, GAME))) as box:
        command = [sys.executable, "-m", "vista_gym", "run", GAME, "--out", folder / "run", "--agent", cli.agent]
        command += ["--model", cli.model, "--base-url", box.url + cli.base, "--agent-arg", f"cli_path={box.program}"]
        with subprocess.Popen(command) as run:
            try:
                assert waiting.wait(120)
                assert any("relay.py" in process for process in box.processes())
                (address,) = box.temporary.glob("vista-*/mcp")
                assert [stat.S_IMODE(path.stat().st_mode) for path in (address, address.parent)] == [0o600, 0o700]
            finally:
                run.kill()
        deadline = time.monotonic() + 20
        while box.processes() and time.monotonic() < deadline:
            time.sleep(0.1)
        assert not box.processes()
        assert not address.parent.exists()
        done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout.startswith("win"), done.stderr
    assert actions(folder) == WIN
    assert KEY not in done.stdout + done.stderr
