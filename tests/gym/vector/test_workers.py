"""However a worker or its parent ends, the user hears of it, and no process or shared memory is left."""

import os
import re
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest

from tests.support.arc_games import DOWN, FIVE, write_game
from vista_gym.arc.engine import GameError
from vista_gym.arc.vector import pool

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")


def shared_memory():
    """What this process has mapped or open of `multiprocessing`'s shared memory."""
    links = " ".join(str(path.resolve()) for path in Path("/proc/self/fd").iterdir())
    return set(re.findall(r"pym-\S+", Path("/proc/self/maps").read_text() + links))


def is_running(pid):
    with suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.fixture
def make(tmp_path):
    """Makes three started envs on three workers, whose ACTION5 runs a statement. Nothing of them may be left."""
    memory, pids = shared_memory(), []

    def make(five="pass", **arguments):
        write_game(tmp_path, five)
        envs = gym.make_vec("vista/arc3-v0", 3, game="walk", games_dir=tmp_path, workers=3, **arguments)
        pids.extend(envs.worker_pids)
        assert (len(envs.worker_pids), bool(shared_memory() - memory)) == (2, True)
        envs.reset(seed=0)
        return envs

    yield make
    assert [pid for pid in pids if Path(f"/proc/{pid}").exists()] == []
    assert shared_memory() <= memory


def test_a_games_error_is_raised_with_the_workers_traceback_and_a_reset_mends_it(make):
    with closing(make("1 / 0")) as envs:
        with pytest.raises(GameError, match="ZeroDivisionError") as caught:
            envs.step(np.array([DOWN, DOWN, FIVE]))
        assert "In worker 2" in caught.value.__notes__[0]
        assert "walk.py" in caught.value.__notes__[0]
        envs.reset(seed=0)
        assert envs.step(np.array([DOWN] * 3))[4]["level_actions"].tolist() == [(1, 0, 0)] * 3


def test_what_cannot_be_pickled_is_an_error_and_not_a_dead_worker(make):
    class Awkward(Exception):
        pass

    class Failing(gym.Wrapper):
        lock = threading.Lock()

        def fail(self):
            if os.getpid() != parent:
                raise Awkward("no")

    parent = os.getpid()
    with closing(make(wrappers=[Failing])) as envs:
        with pytest.raises(RuntimeError, match="Awkward: no"):
            envs.call("fail")
        for call in (lambda: envs.get_attr("lock"), lambda: envs.set_attr("lock", Failing.lock)):
            with pytest.raises(TypeError, match="pickle"):
                call()
        assert envs.get_attr("game") == ("walk",) * 3


def test_a_worker_that_dies_in_a_step_raises_though_another_is_stuck(make):
    five = "import multiprocessing as m, os, time; time.sleep(600) if '1' in m.current_process().name else os._exit(3)"
    envs = make(five)
    with pytest.raises(RuntimeError, match="Worker 2 of the vector env exited with code 3"):
        envs.step(np.array([DOWN, FIVE, FIVE]))
    with pytest.raises(gym.error.ClosedEnvironmentError):
        envs.reset()


def test_a_worker_that_is_killed_between_steps_raises_at_the_next_and_frees_everything(make):
    memory, envs = shared_memory(), make()
    os.kill(victim := envs.worker_pids[0], signal.SIGKILL)
    wait_until(lambda: not is_running(victim))
    with pytest.raises(RuntimeError, match="Worker 1 of the vector env was killed by signal 9"):
        envs.step(np.array([DOWN] * 3))
    assert (envs.closed, envs.worker_pids, shared_memory() - memory) == (True, (), set())


def test_close_closes_every_env_and_kills_a_worker_that_hangs_in_that(make, tmp_path, monkeypatch):
    class Closing(gym.Wrapper):
        def close(self):
            (tmp_path / f"closed-{os.getpid()}").touch()
            time.sleep(600 * (os.getpid() != parent))

    parent = os.getpid()
    envs = make(wrappers=[Closing])
    (tmp_path / f"closed-{parent}").unlink()  # That was the env made for its spaces.
    monkeypatch.setattr(pool, "CLOSE_SECONDS", 1)
    envs.close()
    envs.close()
    assert len(list(tmp_path.glob("closed-*"))) == 3


def test_an_env_that_is_dropped_stops_its_own_workers_and_no_others(make):
    dropped, kept = make(), make()
    pids = dropped.worker_pids
    del dropped
    assert not any(map(is_running, pids))
    assert kept.get_attr("game") == ("walk",) * 3
    kept.close()


SCRIPT = """
import sys, gymnasium as gym, numpy as np, vista_gym
if __name__ == "__main__":
    envs = gym.make_vec("vista/arc3-v0", 3, game="walk", games_dir=".", workers=3, context=sys.argv[1])
    envs.reset()
    print(*envs.worker_pids, flush=True)
    try:
        envs.step(np.array([(2, 0, 0), (2, 0, 0), (5, 0, 0)]))
    except KeyboardInterrupt:
        print("interrupted")
"""
each_context = pytest.mark.parametrize(
    "context", ["fork", *(pytest.param(name, marks=pytest.mark.slow) for name in ("spawn", "forkserver"))]
)


@contextmanager
def script(folder, text, *arguments):
    (folder / "script.py").write_text(text)
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "script.py", *arguments], cwd=folder, process_group=0, **pipes) as parent:
        try:
            yield parent
        finally:
            with suppress(ProcessLookupError):
                os.killpg(parent.pid, signal.SIGKILL)


@each_context
@pytest.mark.parametrize("ending", ["kill", "ctrl-c"])
def test_a_parent_that_ends_leaves_nothing_though_a_worker_is_stuck(tmp_path, context, ending):
    write_game(tmp_path, "open('stuck', 'w').close(); __import__('time').sleep(600)")
    with script(tmp_path, SCRIPT, context) as parent:
        pids = parent.stdout.readline().split()
        wait_until((tmp_path / "stuck").exists)
        parent.kill() if ending == "kill" else os.killpg(parent.pid, signal.SIGINT)
        assert parent.communicate(timeout=60) == ("" if ending == "kill" else "interrupted\n", "")
        wait_until(lambda: not any(map(is_running, pids)))
    assert (len(pids), list(Path("/dev/shm").glob(f"pym-{parent.pid}-*"))) == (2, [])


@pytest.mark.slow
def test_ctrl_c_while_spawned_workers_import_prints_only_the_parents_traceback(tmp_path):
    write_game(tmp_path)
    slow_import = "if __name__ != '__main__':\n    open('importing', 'w').close(); __import__('time').sleep(600)\n"
    with script(tmp_path, slow_import + SCRIPT, "spawn") as parent:
        wait_until((tmp_path / "importing").exists)
        os.killpg(parent.pid, signal.SIGINT)
        assert parent.communicate(timeout=60)[1].count("KeyboardInterrupt") == 1


@pytest.mark.slow
def test_a_script_with_no_main_guard_fails_under_spawn_and_does_not_hang(tmp_path):
    write_game(tmp_path)
    with script(tmp_path, SCRIPT.replace('__name__ == "__main__"', "True"), "spawn") as parent:
        errors = parent.communicate(timeout=60)[1]
    assert "if __name__ == '__main__'" in errors
    assert "of the vector env exited with code 1" in errors
