"""`vista-gym serve`: the ARC API over our games, with each play recorded as a run."""

from __future__ import annotations

import contextlib
import logging
import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from vista_agents.protocols import Context, SetupError, Stop
from vista_agents.storage.files import room_for_files, write_json
from vista_agents.storage.secrets import blank_message
from vista_gym.arc.catalog import BUILT_IN_GAMES
from vista_gym.arc.files import games_on_disk
from vista_gym.memory.store import OPEN_FILES
from vista_gym.runs.agents import AgentSpec
from vista_gym.runs.envs import Env
from vista_gym.runs.identity import Describer, digest
from vista_gym.runs.records import Result
from vista_gym.runs.runner import check_env, run_spec
from vista_gym.runs.spec import RunSpec
from vista_gym.serving.competition import FAILED, CardDetails, Competition, Ending, ListedGame, Play, Refusal
from vista_gym.serving.remote import RemoteAgent, RemotePlay, list_game
from vista_gym.serving.server import LOOPBACK, listening
from vista_gym.suites.record import Game
from vista_gym.suites.registration import resolve_arc_games
from vista_gym.wrappers.stack import task_of

IDLE_MINUTES = 60.0
MAX_PLAYS = 200
FILES_PER_PLAY = OPEN_FILES + 2
"""A play has its memory's files, its client's connection, and one file that is being written."""

type OnResult = Callable[[Path, Result], None]

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Server:
    """A server that is listening."""

    url: str
    game_ids: tuple[str, ...]


@contextlib.contextmanager
def serve(
    out: str | os.PathLike[str],
    games: Sequence[str | Mapping[str, Any]] = (),
    *,
    host: str = LOOPBACK,
    port: int = 0,
    key: str | None = None,
    idle_minutes: float = IDLE_MINUTES,
    max_plays: int | None = None,
    competition_mode: bool = False,
    env_args: Mapping[str, Any] | None = None,
    on_result: OnResult | None = None,
    **settings: Any,
) -> Iterator[Server]:
    """Serve the ARC API in the background. Leaving the block saves the plays that are under way as `interrupted`.

    Args:
        out: Gets a folder for each scorecard, with a run folder in it for each game.
        games: As in a sweep file: names, sets and tables. By default, the games folder and the built-in games.
        host: Any address but 127.0.0.1 needs a `key`.
        port: By default, any free one.
        key: What every request must send as its `X-API-Key`.
        idle_minutes: How long a scorecard may go without a command before its runs are ended as `disconnected`.
        max_plays: How many plays may be under way at once. By default 200, or as many as the limit of open
            files allows.
        competition_mode: Hide baselines and scores until a scorecard is closed, and count unplayed games in its total.
        env_args: For every game.
        on_result: Called with each run's folder and result, from that run's thread.
        **settings: The other fields of `RunSpec`, for every run.
    """
    wanted = MAX_PLAYS if max_plays is None else max_plays
    if not (idle_minutes > 0 and wanted > 0):
        raise SetupError(f"idle_minutes and max_plays must be above 0, not {idle_minutes} and {wanted}.")
    if (places := room_for_files(wanted * FILES_PER_PLAY) // FILES_PER_PLAY) < wanted:
        problem = f"The hard limit of open files (`ulimit -Hn`) allows {places} plays at once, not {wanted}."
        if max_plays or not places:
            raise SetupError(f"{problem} Raise it, or lower max_plays.")
        _log.warning(problem)
    specs = _plan(games, dict(env_args or {}), settings)
    folder = Path(out).expanduser().absolute()
    competition = Competition(list(specs), _Runs(folder, specs, places, on_result, competition_mode), competition_mode)
    stopping = threading.Event()

    def end_idle_cards() -> None:
        while not stopping.wait(min(idle_minutes * 6, 10)):
            competition.end_cards("idle", idle_minutes * 60)

    with contextlib.ExitStack() as cleanup:
        cleanup.callback(competition.end_cards, "interrupted")
        url = cleanup.enter_context(listening(competition, host, port, key))
        folder.mkdir(parents=True, exist_ok=True)
        (timer := threading.Thread(target=end_idle_cards, name="vista-idle", daemon=True)).start()
        cleanup.callback(timer.join)
        cleanup.callback(stopping.set)
        yield Server(url, tuple(game.id for game in specs))


class ServedAgent(RemoteAgent):
    """The client of one play, known by what it said when it opened its scorecard.

    Two clients may say the same. So without a label the scorecard is a location, and a report then keeps apart the
    scorecards that share a game.
    """

    short_name = "served"
    names_files = False

    def __init__(self, details: CardDetails, scorecard: Path | None = None, competition_mode: bool = False) -> None:
        mode = {"competition_mode": True} if competition_mode else {}
        self.settings = dict(details) | {"tags": ",".join(sorted(set(details.tags)))} | mode
        self.locations = {"scorecard": scorecard} if scorecard else {}
        self.remote = RemotePlay()
        self._ending: Ending | None = None

    def play(self, env: Env, context: Context) -> None:
        if self.remote.answer(env, context, lambda: self._ending is not None):
            return
        if self._ending == "interrupted":
            raise Stop("interrupted", "The server was stopped.")
        if self._ending == "idle":
            raise Stop("disconnected", "The client fell silent, and did not close its scorecard.")
        if not self.remote.actions:
            raise Stop("disconnected", "The client closed its scorecard before any action in this game.")

    def leave(self, ending: Ending) -> None:
        self._ending = ending
        self.remote.wake()


@dataclass
class _CardRuns:
    folder: Path
    runs: list[tuple[ServedAgent, threading.Thread]] = field(default_factory=list)

    @property
    def scorecard(self) -> Path:
        return self.folder.with_suffix(".json")


class _Runs:
    """The `Plays` of a server: a run for each, in a thread of its own."""

    def __init__(
        self,
        out: Path,
        specs: Mapping[ListedGame, RunSpec],
        max_plays: int,
        on_result: OnResult | None,
        competition_mode: bool,
    ) -> None:
        self._out, self._specs, self._on_result, self._competition_mode = out, specs, on_result, competition_mode
        self._slots = threading.Semaphore(max_plays)
        self._cards: dict[str, _CardRuns] = {}

    def start(self, card_id: str, details: CardDetails, game: ListedGame) -> Play:
        folder = self._out / f"{datetime.now(UTC):%Y%m%d-%H%M%S}_{card_id[:8]}"
        card, spec = self._cards.setdefault(card_id, _CardRuns(folder)), self._specs[game]
        agent = ServedAgent(details, None if spec.label else card.scorecard, self._competition_mode)
        spec = spec.model_copy(update={"agent": AgentSpec(agent)})
        thread = threading.Thread(
            target=self._run, args=(spec, agent, card.folder / _folder_name(game.id)), name="vista-play", daemon=True
        )
        if not self._slots.acquire(blocking=False):
            raise Refusal(
                429, FAILED, "too many plays are under way: close a scorecard, or raise --max-plays and `ulimit -n`"
            )
        thread.start()
        card.runs.append((agent, thread))
        return agent.remote

    def end(self, card_id: str, ending: Ending, summary: Mapping[str, Any]) -> None:
        if (card := self._cards.pop(card_id, None)) is None:
            return
        for agent, _ in card.runs:
            agent.leave(ending)
        for _, thread in card.runs:
            thread.join()
        if ending == "closed":
            opaque = {"opaque": Describer().describe("opaque", summary["opaque"])} if "opaque" in summary else {}
            write_json(card.scorecard, {**summary, **opaque})

    def _run(self, spec: RunSpec, agent: ServedAgent, folder: Path) -> None:
        try:
            result = run_spec(spec, spec.stored(), folder, None, doubts="stop")
            if self._on_result is not None:
                self._on_result(folder, result)
        except Exception as error:
            _log.error("The run in %s failed: %s", folder, blank_message(f"{type(error).__name__}: {error}"))
        finally:
            self._slots.release()
            agent.remote.refuse_from_now("the game could not be played, and the server's log says why")


def _plan(
    games: Sequence[str | Mapping[str, Any]], env_args: dict[str, Any], settings: Mapping[str, Any]
) -> dict[ListedGame, RunSpec]:
    """Each game with the spec of its runs. All that a run would refuse is refused here."""
    agent, specs = ServedAgent(CardDetails()), dict[str, tuple[ListedGame, RunSpec]]()

    def add(game: Game) -> None:
        spec = RunSpec.of(game=game.id, agent=agent, env_args=game.env_args, **settings)
        spec.check_agent()
        with contextlib.closing(spec.make_env()) as env:
            agent.check_env(env)
            check_env(spec, env, task_of(env, game.id))
            listed = list_game(env, spec.seed)
        if specs.setdefault(listed.id, (listed, spec))[1].env_args != spec.env_args:
            raise SetupError(f"Two games with different arguments would both be {listed.id}. Serve one of them.")

    for game in resolve_arc_games(games or BUILT_IN_GAMES, env_args):
        add(game)
    if not games and games_on_disk(env_args.get("games_dir")):
        for game in resolve_arc_games("folder", env_args):
            try:
                add(game)
            except (ValueError, OSError, RuntimeError) as error:  # Nobody asked for this one, so it fails alone.
                _log.warning("%s is not served: %s", game.name, error)
    return dict(specs.values())


def _folder_name(game_id: str) -> str:
    """The listed id, which a game's metadata.json is free to choose, as one plain part of a path."""
    plain = re.sub(r"[^\w-]", "_", game_id, flags=re.ASCII)[:80]
    return plain if plain == game_id else f"{plain}_{digest(game_id)[:6]}"
