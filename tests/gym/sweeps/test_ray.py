"""A real cluster of two nodes, in namespaces of its own: it reaches only loopback, and dies with the test."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.support.model_server import KEY
from tests.support.toys import same_frames
from vista_gym import Run

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="needs Linux namespaces")]

# Each node has an empty folder in place of the project, so it sees neither the agent's module nor the output.
# Ray would swap 127.0.0.1 for an outward address, so the nodes have other loopback ones.
CLUSTER = """
set -e
ip link set lo up
ray get-auth-token --generate > /dev/null
node() {
    name=$1; shift
    RAY_NODE=$name unshare --mount sh -c 'mount -t tmpfs none "$PROJECT" && exec "$@"' sh \
        ray start --num-cpus=1 --object-store-memory=80000000 --disable-usage-stats "$@"
}
node head --node-ip-address=127.0.0.2 --head --port=6390 --include-dashboard=false
node second --node-ip-address=127.0.0.3 --address=127.0.0.2:6390
ANTHROPIC_API_KEY=$(cat "$PROJECT/key") vista-gym sweep "$PROJECT/sweep.toml" --out "$PROJECT/out" --ray 127.0.0.2:6390
"""
ISOLATED = "setpriv --pdeathsig KILL unshare --map-root-user --net --pid --fork --kill-child --mount-proc"


def test_ray_gives_the_local_results_though_a_worker_is_killed(sweep, project, tmp_path):
    text = f"""
        games = "gen-slide"
        renderers = "text"
        seeds = [0, 1, 2, 3]
        max_actions = 30
        agents = ["explorer", {{ name = "lab_agents:Walker", cost = 1.0, fault = "lose the machine", once_path = "{tmp_path}/struck" }}]
    """  # noqa: E501
    (tmp_path / "struck").touch()
    local = sweep(text, "local")
    (tmp_path / "struck").unlink()
    (project / "key").write_text(KEY)

    with tempfile.TemporaryDirectory(dir="/tmp") as home:  # A short path, for Ray's sockets.
        environment = {
            "PATH": f"{Path(sys.executable).parent}:/usr/bin:/usr/sbin:/bin:/sbin",
            "HOME": home,
            "TMPDIR": home,
            "PROJECT": str(project),
            "ARC_BASE_URL": "http://127.0.0.1:9",
            "RAY_AUTH_MODE": "token",
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_raylet_start_wait_time_s": "240",
        }
        done = subprocess.run(
            [*ISOLATED.split(), "sh", "-c", CLUSTER],
            env=environment,
            cwd=home,
            capture_output=True,
            text=True,
            timeout=500,
        )
        assert done.returncode == 0, done.stdout + done.stderr
        # Not from the transcripts: the attempt that is killed leaves no log, and may be its node's only one.
        assert {path.stem for path in Path(home).glob("*.playing")} == {"head", "second"}
        written = [path for folder in (Path(home), project / "out") for path in folder.rglob("*") if path.is_file()]
        assert any(path.name == "raylet.out" for path in written)
        assert not [path for path in written if KEY.encode() in path.read_bytes()]
    assert KEY not in done.stdout + done.stderr
    assert (tmp_path / "struck").exists()

    def chosen(run):  # The folders' names differ, since `struck` was a file when only one sweep was planned.
        return run.settings.agent["name"], run.settings.seed

    on_ray = {chosen(run): run for run in map(Run.open, (project / "out/runs").glob("*/"))}
    for planned in local.runs:
        here = Run.open(planned.folder)
        there = on_ray[chosen(here)]
        assert same_frames(here.memory, there.memory)
        spending = {"seconds", "cost", "input_tokens"}
        assert here.result.model_dump(exclude=spending) == there.result.model_dump(exclude=spending)
        workers = [event["text"].split() for event in there.transcript.events("log")]
        assert all(key_length == str(len(KEY)) for _, _, key_length in workers)
        # The killed worker had paid for six moves, and its snapshot lacked only the one under way.
        assert there.result.cost == here.result.cost + (1 if workers and planned.seed == 1 else 0)
    assert (project / "out/report.html").exists()
