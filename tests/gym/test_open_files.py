"""Many memories or served plays either work under the limit of open files, or are refused with that cause."""

import subprocess
import sys

import pytest

from tests.support.shared import ROOT

pytest.importorskip("resource")

MEMORIES = """
envs = []
try:
    while len(envs) < 40:
        envs.append(vista_gym.VisualMemory(gym.make("vista/gen-flip-v0", renderer="grid"), f"{folder}/{len(envs)}"))
finally:
    for env in envs:
        env.reset(seed=0), env.step((6, 0, 0)), env.memory.show(1)
    print(len(envs))
"""
VECTOR = """
import tempfile
record = lambda env: vista_gym.VisualMemory(env, tempfile.mkdtemp(dir=folder))
envs = gym.make_vec("vista/arc3-v0", 80, game="gen-flip", workers=2, renderer="grid", wrappers=[record])
envs.reset(seed=0), envs.step(envs.action_space.sample()), envs.close()
"""
SERVER = """
from tests.support.arc_client import Client
with vista_gym.serve(folder, ["gen-flip"], max_plays=%s) as server:
    client = Client(server.url)
    cards = [client.post("scorecard/open", {}).json() for _ in range(30)]
    opened = [client.post("cmd/RESET", {"game_id": "gen_flip_00000"} | card) for card in cards]
    assert all(answer.ok or "ulimit" in answer.text for answer in opened)
    assert all(client.post("cmd/RESET", answer.json()).ok for answer in opened if answer.ok)
    print(sum(answer.ok for answer in opened))
"""


def under_limit(code, folder, hard):
    opening = f"import resource; resource.setrlimit(resource.RLIMIT_NOFILE, (128, {hard})); folder = {str(folder)!r}"
    program = f"{opening}\nimport gymnasium as gym, vista_gym\n{code}"
    return subprocess.run([sys.executable, "-c", program], cwd=ROOT, capture_output=True, text=True, check=False)


@pytest.mark.parametrize(
    ("code", "printed"), [(MEMORIES, "40"), (VECTOR, ""), (SERVER % 30, "30")], ids=["memories", "vector", "server"]
)
def test_the_soft_limit_is_raised(tmp_path, code, printed):
    ran = under_limit(code, tmp_path, hard=1024)
    assert (ran.returncode, ran.stdout.strip()) == (0, printed), ran.stderr


@pytest.mark.parametrize("code", [MEMORIES, VECTOR, SERVER % 30], ids=["memories", "vector", "server"])
def test_what_the_hard_limit_does_not_allow_is_refused_at_the_start(tmp_path, code):
    ran = under_limit(code, tmp_path, hard=128)
    assert ran.returncode == 1 and "`ulimit -Hn`" in ran.stderr and "Too many open files" not in ran.stderr


def test_by_default_a_server_takes_as_many_plays_as_the_hard_limit_allows(tmp_path):
    ran = under_limit(SERVER % None, tmp_path, hard=128)
    assert 10 < (plays := int(ran.stdout)) < 30 and f"allows {plays} plays at once" in ran.stderr
    assert len(list(tmp_path.rglob("result.json"))) == plays
