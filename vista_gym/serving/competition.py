"""What an ARC server does under the competition's rules: its games, its scorecards and the plays under them.

arc-agi's models compute the scorecards. Its own server is not used, because it steps the games itself, opens one
scorecard in its life, and takes one game's id for another's if it is a prefix of it.
"""

from __future__ import annotations

import os
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Protocol
from unittest import mock

from arcengine import ActionInput, FrameDataRaw, GameAction, GameState
from pydantic import BaseModel, Field
from pydantic_core import to_jsonable_python

from vista_gym.arc.engine import CLICK, RESET, Grid

with mock.patch.dict(os.environ):  # Importing arc_agi loads the current folder's .env.
    from arc_agi import APIError, EnvironmentInfo, EnvironmentScorecard
    from arc_agi.scorecard import Scorecard

ACTIONS = tuple(GameAction)
INVALID, NOT_STARTED, FAILED = (
    str(error.name) for error in (APIError.VALIDATION_ERROR, APIError.GAME_NOT_STARTED_ERROR, APIError.SERVER_ERROR)
)

type Ending = Literal["closed", "idle", "interrupted"]
"""Why a scorecard ended: its client closed it, its client fell silent, or the server stopped."""


class Refusal(Exception):
    """A request that was not carried out, with the status and the error that the ARC API gives."""

    def __init__(self, status: int, error: str, message: str) -> None:
        super().__init__(message)
        self.status, self.error = status, error


@dataclass(frozen=True)
class ListedGame:
    """A game as the server offers it."""

    id: str
    title: str
    fps: float
    tags: tuple[str, ...] = ()
    baseline_actions: tuple[int, ...] = ()

    def describe(self, competition_mode: bool) -> dict[str, Any]:
        """The game's entry in the API's list. The hosted server lists baselines, and the competition's does not."""
        entry = {"game_id": self.id, "title": self.title, "default_fps": round(self.fps), "tags": list(self.tags)}
        return entry if competition_mode else entry | {"baseline_actions": list(self.baseline_actions)}


class CardDetails(BaseModel):
    """What a client says about itself when it opens a scorecard."""

    tags: list[str] = Field(default_factory=list)
    source_url: str | None = None
    opaque: Any = None


class Command(NamedTuple):
    """A client's action, in the coordinates of the frames that it was sent."""

    action: int
    x: int = 0
    y: int = 0
    reasoning: Any = None


class Step(NamedTuple):
    """What a scorecard counts of one turn."""

    action: int
    state: str
    levels_completed: int


class Observation(NamedTuple):
    """What a client is told of one turn."""

    frames: Sequence[Grid]
    state: str
    levels_completed: int
    levels: int
    available_actions: Sequence[int]


class Play(Protocol):
    """One episode of one game. It gets one call at a time."""

    steps: list[Step]
    """Every turn so far, from the opening."""

    def open(self, reasoning: Any) -> Observation:
        """Show the game as it stands, which spends no action."""

    def act(self, command: Command) -> Observation:
        """Take an action, or raise a `Refusal`."""


class Plays(Protocol):
    """Where a server's plays come from, and where they are kept."""

    def start(self, card_id: str, details: CardDetails, game: ListedGame) -> Play:
        """Begin a play, or raise a `Refusal`."""

    def end(self, card_id: str, ending: Ending, summary: Mapping[str, Any]) -> None:
        """End the plays of a scorecard, whose scores are in `summary`."""


@dataclass
class _Card:
    id: str
    details: CardDetails
    competition_mode: bool
    sessions: dict[str, _Session] = field(default_factory=dict)
    """By the game's id."""
    last_used: float = field(default_factory=time.monotonic)


@dataclass
class _Session:
    """A client's hold on a play. `play` is `None` before the play has opened and after its scorecard has ended."""

    card: _Card
    game: ListedGame
    guid: str = field(default_factory=lambda: str(uuid.uuid4()))
    lock: threading.Lock = field(default_factory=threading.Lock)
    play: Play | None = None
    reply: dict[str, Any] = field(default_factory=dict)


class Competition:
    """Any number of scorecards, each with one play of each game. Any thread may call any method.

    In `competition_mode`, baselines and scores are hidden until a scorecard is closed, and its total covers all games.
    """

    def __init__(self, games: Sequence[ListedGame], plays: Plays, competition_mode: bool) -> None:
        self.games, self.competition_mode = games, competition_mode
        self._plays = plays
        self._by_id = {game.id.partition("-")[0]: game for game in reversed(games)} | {game.id: game for game in games}
        self._cards: dict[str, _Card] = {}
        self._sessions: dict[str, _Session] = {}
        self._lock = threading.Lock()

    def find_game(self, game_id: str, status: int = 404) -> ListedGame:
        """The game of this id, which may lack its version."""
        if game_id not in self._by_id:
            raise Refusal(status, FAILED, f"game {game_id:.100} not found")
        return self._by_id[game_id]

    def open_card(self, details: CardDetails, competition_mode: bool) -> str:
        if not {"human", "agent"} & set(details.tags):
            details = details.model_copy(update={"tags": [*details.tags, "agent"]})
        card = _Card(str(uuid.uuid4()), details, competition_mode or self.competition_mode)
        with self._lock:
            self._cards[card.id] = card
        return card.id

    def read_card(self, card_id: str, game_id: str | None) -> dict[str, Any]:
        """An open scorecard's scores so far, or its counts for one game."""
        with self._lock:
            if (card := self._cards.get(card_id)) is None:
                raise Refusal(404, FAILED, f"card_id `{card_id:.100}` not found")
            plays = {name: play for name, session in card.sessions.items() if (play := session.play)}
        if card.competition_mode:
            raise Refusal(403, FAILED, "cannot get scorecard that is in competition mode")
        if game_id is None:
            return _summarise(card, plays, self.games)
        game_id = self._by_id[game_id].id if game_id in self._by_id else game_id
        return dict(to_jsonable_python(_count(card, plays).get_json_for(game_id)))

    def close_card(self, card_id: str) -> dict[str, Any]:
        """End a scorecard's plays, and return its scores."""
        if (summary := self._end(card_id, "closed")) is None:
            raise Refusal(404, INVALID, f"scorecard {card_id:.100} not found")
        return summary

    def end_cards(self, ending: Ending, idle_seconds: float = 0.0) -> None:
        """End each scorecard that has had no command for that long."""
        with self._lock:
            idle = [card.id for card in self._cards.values() if time.monotonic() - card.last_used >= idle_seconds]
        for card_id in idle:
            self._end(card_id, ending)

    def command(self, game_id: str, card_id: str | None, guid: str | None, command: Command) -> dict[str, Any]:
        """Open a game or act in it, and return the API's reply."""
        game = self.find_game(game_id, status=400)
        session = self._sessions.get(guid or "")
        if session is None or session.game is not game:
            if command.action == RESET:
                return self._open(game, card_id, command.reasoning)
            if not guid:
                raise Refusal(400, INVALID, "missing `guid` for any action other than RESET")
            raise Refusal(400, FAILED, f"game {game.id} not found: no open scorecard has a play of it with that `guid`")
        with session.lock:
            session.card.last_used = time.monotonic()
            session.reply = _act(session, command)
            return session.reply

    def _open(self, game: ListedGame, card_id: str | None, reasoning: Any) -> dict[str, Any]:
        with self._lock:
            if (card := self._cards.get(card_id or "")) is None:
                raise Refusal(400, FAILED, f"game {game.id} not found: RESET needs a `guid`, or an open `card_id`")
            if game.id in card.sessions:
                raise Refusal(400, FAILED, f"a scorecard takes one play of {game.id}: send its `guid` to RESET a level")
            session = card.sessions[game.id] = _Session(card, game)
            card.last_used, self._sessions[session.guid] = time.monotonic(), session
            session.lock.acquire()  # Before the card can be closed, so that closing waits for this play.
        try:
            play = self._plays.start(card.id, card.details, game)
            session.reply = _reply(session, play.open(reasoning), {"id": RESET, "data": {}, "reasoning": None})
            session.play = play
            return session.reply
        except BaseException:
            with self._lock:
                del card.sessions[game.id]
                self._sessions.pop(session.guid, None)
            raise
        finally:
            session.lock.release()

    def _end(self, card_id: str, ending: Ending) -> dict[str, Any] | None:
        with self._lock:
            if (card := self._cards.pop(card_id, None)) is None:
                return None
            sessions = [self._sessions.pop(session.guid) for session in card.sessions.values()]
        plays = {}
        for session in sessions:
            with session.lock:  # An action that is under way is finished and counted first.
                if session.play is not None:
                    plays[session.game.id], session.play = session.play, None
        summary = _summarise(card, plays, self.games)
        self._plays.end(card_id, ending, summary)
        return summary


def _act(session: _Session, command: Command) -> dict[str, Any]:
    play, game_id = session.play, session.game.id
    if play is None:
        raise Refusal(400, FAILED, f"game {game_id} not found: its scorecard is closed")
    if (state := play.steps[-1].state) == "WIN":
        raise Refusal(400, NOT_STARTED, f"game {game_id} is won, and a scorecard takes one play of it")
    if state == "GAME_OVER" and command.action != RESET:
        raise Refusal(400, NOT_STARTED, f"game {game_id} is over, send RESET to restart the level")
    data = {"game_id": game_id} | ({"x": command.x, "y": command.y} if command.action == CLICK else {})
    reply = _reply(session, play.act(command), {"id": command.action, "data": data, "reasoning": command.reasoning})
    # arc-agi answers a RESET that changes nothing with its whole previous reply, animation and all.
    unchanged = _resets_an_untouched_level(play.steps, len(play.steps) - 1)
    return session.reply if unchanged and reply["frame"] == session.reply["frame"][-1:] else reply


def _resets_an_untouched_level(steps: Sequence[Step], turn: int) -> bool:
    before, now = steps[turn - 1], steps[turn]
    entered = before.action == RESET or before.levels_completed != steps[turn - 2].levels_completed
    return now.action == RESET and entered and before.state == now.state


def _reply(session: _Session, observation: Observation, action_input: dict[str, Any]) -> dict[str, Any]:
    """The fields of arcengine's `FrameData`, which would take longer to check the frames than the game to draw them."""
    return {
        "game_id": session.game.id,
        "guid": session.guid,
        "frame": [frame.tolist() for frame in observation.frames],
        "state": observation.state,
        "levels_completed": observation.levels_completed,
        "win_levels": observation.levels,
        "available_actions": list(observation.available_actions),
        "action_input": action_input,
        "full_reset": False,
    }


def _count(card: _Card, plays: Mapping[str, Play]) -> Scorecard:
    """arc-agi's record of these plays' actions, resets and levels."""
    scorecard = Scorecard(card_id=card.id, competition_mode=card.competition_mode or None, **dict(card.details))
    for game_id, play in plays.items():
        guid, action = card.sessions[game_id].guid, RESET
        for turn, step in enumerate(play.steps):
            # arc-agi counts the reply that it repeats, so such a RESET is an action but may not be among the `resets`.
            action = action if turn and _resets_an_untouched_level(play.steps, turn) else step.action
            counted = FrameDataRaw(
                game_id=game_id,
                state=GameState(step.state),
                levels_completed=step.levels_completed,
                action_input=ActionInput(id=ACTIONS[action]),
            )
            scorecard.update_scorecard(guid, counted, full_reset=turn == 0)
    return scorecard


def _summarise(card: _Card, plays: Mapping[str, Play], games: Sequence[ListedGame]) -> dict[str, Any]:
    """The scorecard's scores. In competition mode, a game that was not played counts with a score of 0."""
    scorecard, infos = _count(card, plays), []
    for game in games:
        if card.competition_mode and game.id not in plays:
            scorecard.new_play(game.id, str(uuid.uuid4()))
        infos.append(EnvironmentInfo(game_id=game.id, tags=game.tags, baseline_actions=game.baseline_actions))
    summary = EnvironmentScorecard.from_scorecard(scorecard, infos)
    return dict(summary.model_dump(mode="json", exclude_none=True, exclude={"api_key"}))
