"""The `command` agent: another program plays one run through the ARC API."""

from __future__ import annotations

import copy
import os
import re
import shlex
import shutil
import time
from collections.abc import Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, Self

from vista_agents.base import FIRST_DEFAULTS
from vista_agents.protocols import Context, SetupError, Stop
from vista_agents.storage.secrets import BLANK, Secret, is_declared, notice, remember_secret
from vista_gym.runs.envs import Env
from vista_gym.runs.identity import AnchoredPath
from vista_gym.serving.competition import FAILED, CardDetails, Competition, Ending, ListedGame, Play, Refusal
from vista_gym.serving.program import LOG, SERVER_VARIABLES, Program, check_dotenv, own_environment, running
from vista_gym.serving.remote import RemoteAgent, RemotePlay, list_game
from vista_gym.serving.server import listening

EXIT_SECONDS = 10.0
"""How long a program has to close its scorecard and exit, once its run is over."""

_SHELL_WORDS = {"|", "||", "&", "&&", ";", "<", ">", ">>", "2>", "2>&1"}
_ASSIGNMENT = re.compile(r"(-{0,2}[A-Za-z_][\w.-]*=)(.*)", re.DOTALL)


class CommandAgent(RemoteAgent):
    """A program that is written against the ARC API. It gets a server of its own, which offers only the run's game.

    Args:
        run: The command, as a text or a list of arguments. No shell reads it. In it, `{game}` is the game's id, `{url}`
            the server's, `{seed}` the run's seed and `{folder}` the run's folder.
        working_dir: Where it runs. By default the current folder, or the sweep file's.
        env: More environment variables for it.
        start_seconds: How long it may take to open the game.
        free: Whether it is known to spend nothing. Otherwise its tokens and cost are unknown.
        competition_mode: Hide the game's baselines and the score from it until it closes its scorecard. A run
            from before 0.3.0 keeps that as its default.
    """

    folder_argument = "working_dir"
    names_files = False

    def __init__(
        self,
        run: str | Sequence[str | float | os.PathLike[str]],
        working_dir: str | os.PathLike[str] = ".",
        env: Mapping[str, str | float] | None = None,
        start_seconds: float = 600,
        free: bool = False,
        competition_mode: bool | None = None,
    ) -> None:
        env = {} if env is None else env
        if not (isinstance(env, Mapping) and all(isinstance(value, str | int | float) for value in env.values())):
            raise SetupError('The `env` of a command is a table of texts and numbers, such as {"DEBUG": "True"}.')
        if taken := [name for name in (*SERVER_VARIABLES, "ARC_API_KEY", "ENVIRONMENTS_DIR") if name in env]:
            raise SetupError(f"The run sets {', '.join(taken)} itself. Leave that out of the command's `env`.")
        if not (isinstance(start_seconds, int | float) and start_seconds > 0 and isinstance(free, bool)):
            raise SetupError(f"start_seconds is above 0 and free is true or false, not {start_seconds!r} and {free!r}.")
        if not isinstance(competition_mode, bool | None):
            raise SetupError(f"competition_mode is true or false, not {competition_mode!r}.")
        self._words = _split(run)
        self._public_words = _without_secrets(self._words)
        self._folder = Path(working_dir).expanduser().absolute()
        self._env, self._start_seconds, self._competition_mode = dict(env), start_seconds, competition_mode
        self.free = self.metered = free

        # Each argument is a setting of its own, so that one that names a file has that file's fingerprint.
        parts = [part for word in self._public_words for part in _option_and_value(word) if part or not word]
        paths = [_as_argument(self._folder, part) for part in parts]
        typed = str(getattr(working_dir, "typed", working_dir)).rstrip("/")
        self.settings = {f"argv{number}": path for number, path in enumerate(paths)} | {
            "working_dir": Path(typed).name if Path(typed).expanduser().is_absolute() else typed,
            "env": {name: _as_argument(self._folder, value) for name, value in env.items()},
            "start_seconds": start_seconds,
            "free": free,
            **({"competition_mode": True} if competition_mode else {}),
        }
        self.locations = {"working_dir": f"{typed}/"}
        scripts = [(Path(path).parent, Path(path).stem) for path in paths if path.endswith(".py")]
        self.sources = [*scripts, *((self._folder, name) for option, name in pairwise(parts) if option == "-m")]

    def with_earlier_defaults(self, defaults: Mapping[str, Any] = FIRST_DEFAULTS) -> Self:
        agent = copy.copy(self)
        if self._competition_mode is None and defaults.get("competition_mode"):
            agent._competition_mode, agent.settings = True, {**(self.settings or {}), "competition_mode": True}
        return agent

    def check(self) -> None:
        if os.name != "posix":
            raise SetupError("The command agent needs Linux or macOS. Use `vista-gym serve` instead.")
        folder = self._folder
        if not folder.is_dir():
            raise SetupError(f"The command's `working_dir` is {folder}, which is no folder.")
        check_dotenv(folder)
        name = self._command({})[0]
        path = own_environment(folder, self._variables())["PATH"]
        if not shutil.which(folder / name if "/" in name else name, path=path):
            raise SetupError(
                f"The command's program {self._public_words[0]!r} is not an executable in {folder}, its .venv or PATH. "
                "vista-gym's own virtual environment is left out of PATH, so give a program there by its path."
            )

    def play(self, env: Env, context: Context) -> None:
        game, remote = list_game(env, context.seed, context.info), RemotePlay()
        with listening(Competition([game], _OnePlay(remote), bool(self._competition_mode))) as url:
            values = {"game": game.id, "url": url, "seed": str(context.seed), "folder": str(context.folder.absolute())}
            context.log(f"Starting {shlex.join(self._public_words)}. Its output is in {LOG}.")
            with running(self._command(values), self._folder, self._variables(), url, context.folder / LOG) as program:
                try:
                    over = self._answer(remote, program, env, context)
                except Stop:
                    _wait_for_exit(program, EXIT_SECONDS if remote.opened else 0)
                    raise
                if over:
                    _wait_for_exit(program, EXIT_SECONDS)
                elif fault := _fault(program, remote):
                    raise Stop("program_failed", f"The program {fault}. See {LOG}. {program.last_error()}".strip())

    def _answer(self, remote: RemotePlay, program: Program, env: Env, context: Context) -> bool:
        deadline, actions = time.monotonic() + self._start_seconds, 0

        def has_exited() -> bool:
            nonlocal actions
            if remote.actions > actions:  # It has played on since whatever it printed before that action.
                actions, program.printed_traceback = remote.actions, False
            if not remote.opened and time.monotonic() > deadline:
                raise Stop(
                    "program_failed",
                    f"The program opened no game in {self._start_seconds:g} s. It must play online at ARC_BASE_URL; if "
                    f"it does, raise start_seconds. See {LOG}.",
                )
            return program.poll() is not None

        return remote.answer(env, context, has_exited)

    def _command(self, values: Mapping[str, str]) -> list[str]:
        words = (str(Path(word).expanduser()) if word.startswith("~/") else word for word in self._words)
        return [re.sub(r"\{(\w+)\}", lambda found: values.get(found[1], found[0]), word) for word in words]

    def _variables(self) -> dict[str, str]:
        return {name: str(value) for name, value in self._env.items()}


class _OnePlay:
    """The `Plays` of one run. A further scorecard may take the play over only while no action has been taken."""

    def __init__(self, remote: RemotePlay) -> None:
        self._remote = remote

    def start(self, card_id: str, details: CardDetails, game: ListedGame) -> Play:
        if self._remote.actions:
            raise Refusal(400, FAILED, f"a run is one play, and {game.id} has been played")
        return self._remote

    def end(self, card_id: str, ending: Ending, summary: Mapping[str, Any]) -> None:
        """The run ends when the program does, since only its exit shows whether it crashed."""


def _fault(program: Program, remote: RemotePlay) -> str | None:
    """Why a program that has exited did not simply give up. One whose thread crashes may still exit with 0."""
    if status := program.poll():
        return f"exited with status {status}"
    if not remote.actions:
        return "exited before it took any action at ARC_BASE_URL"
    return "printed a traceback after its last action, and exited" if program.printed_traceback else None


def _wait_for_exit(program: Program, seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while program.poll() is None and time.monotonic() < deadline:
        time.sleep(0.02)


def _split(run: Any) -> list[str]:
    """The command's arguments as they were typed, since a path among them starts at the command's own folder."""
    if isinstance(run, str):
        try:
            words = shlex.split(getattr(run, "typed", run))
        except ValueError as error:
            raise SetupError(f"The command cannot be split into arguments: {error}.") from None
        if shell_word := next((word for word in words if word in _SHELL_WORDS), None):
            raise SetupError(f"No shell reads the command, so {shell_word} would be an argument. Put it in a script.")
    else:
        listed = run if isinstance(run, list | tuple) else []
        words = [word if isinstance(word, Secret) else str(getattr(word, "typed", word)) for word in listed]
    if not words or any("\0" in word for word in words):
        raise SetupError('A command\'s `run` is a text or a list of arguments, such as "python main.py -g {game}".')
    return words


def _as_argument(folder: Path, value: Any) -> Any:
    """A text as the program would take it if it were a path: from its own folder."""
    if not isinstance(value, str) or isinstance(value, Secret):
        return value
    typed = getattr(value, "typed", value)
    return AnchoredPath.at(folder / os.path.expanduser(typed), typed)  # noqa: PTH111 (it never raises)


def _option_and_value(word: str) -> tuple[str, str]:
    """`--name=` and the rest of the word; or nothing and the whole word."""
    found = _ASSIGNMENT.fullmatch(word)
    return (found[1], found[2]) if found else ("", word)


def _without_secrets(words: Sequence[str]) -> list[str]:
    """The words with `***` for each declared secret. Those are blanked from now on, as is what looks like one."""
    public = []
    for before, word in zip(["", *words], words, strict=False):
        option, value = _option_and_value(word)
        if before.startswith("-") and "=" not in before and not word.startswith("-") and is_declared(before):
            name, option, value = before, "", word
        else:  # A script, such as `KEY=value python main.py`, goes on after the value.
            name, value = option.removesuffix("=") or before * before.startswith("-"), value.partition(" ")[0]
        if isinstance(word, Secret):
            word = BLANK
        elif is_declared(name) and not re.fullmatch(r"-.*|true|false|", value, re.IGNORECASE):
            remember_secret(value)
            word = option + word.removeprefix(option).replace(value, BLANK, 1)
        else:
            notice(name * (not is_declared(name)), value)
        public.append(word)
    return public
