"""A game that runs on an ARC server."""

from __future__ import annotations

import logging
from typing import Any
from urllib.parse import quote

import numpy as np

from vista_gym.arc.api import ANONYMOUS_KEY_ADVICE, ServerError, base_url
from vista_gym.arc.catalog import PUBLIC_GAMES
from vista_gym.arc.engine import CLICK, RESET, SIDE, GameError, Outcome
from vista_gym.arc.files import arc_task
from vista_gym.arc.scorecard import Scorecard
from vista_gym.names import unknown

_SHARED_CARD_ADVICE = (
    "The card must still be open, ARC_SCORECARD_ID must hold all that `card.open()` returned, since the bare id "
    "lacks the server's cookies, and ARC_API_KEY must be the key that opened it."
)


class RemoteGame:
    """The `Engine` of `online=True`. It plays under `Scorecard.current`, or else under a card of its own."""

    def __init__(self, game: str, version: str | None = None) -> None:
        self._shared = Scorecard.current
        self.scorecard = self._shared or Scorecard()
        name, _, named_version = game.lower().partition("-")
        public = PUBLIC_GAMES.get(name)
        version = version or named_version or None
        about = self._look_up(name, version, public.version if public else None)
        self._id = str(about["game_id"])
        found = self._id.partition("-")[2]
        if public and public.version == found:
            self.task = arc_task(name, found, public.sha256, public.baseline_actions, public.fps)
            self.game_actions = public.actions
        else:
            self.task = arc_task(name, found, "", about.get("baseline_actions"), about.get("default_fps"))
            self.game_actions = tuple(range(1, 8))
        self.baseline_actions = self.task.baseline_actions
        self._guid: str | None = None
        self._levels_completed = 0

    def start(self, seed: int) -> Outcome:
        if self._id in self.scorecard.played:
            self._replace_scorecard()
        try:
            self._guid = None
            self.scorecard.open_id()
        except ServerError as error:
            advice = " It allows one scorecard: play all games inside one `with vista_gym.Scorecard():`."
            raise GameError(
                f"No scorecard was opened at {base_url()}: {error}." + advice * (error.status == 409)
            ) from error
        self.scorecard.played.add(self._id)
        return self.act(RESET, 0, 0)

    def act(self, action: int, x: int, y: int) -> Outcome:
        body: dict[str, Any] = {"game_id": self._id} | ({"guid": self._guid} if self._guid else {})
        body |= {"card_id": self.scorecard.id} if action == RESET else {"x": x, "y": y} if action == CLICK else {}
        name = f"ACTION{action}" if action else "RESET"
        try:
            answer = self.scorecard.api.json(f"cmd/{name}", body)
            frames, done = np.array(answer["frame"], np.uint8), int(answer["levels_completed"])
            if frames.shape[1:] != (SIDE, SIDE) or frames.max() > 15:
                raise ValueError("its frames are not 64 by 64 grids of 0 to 15")
            untouched, self._levels_completed = action == RESET or done != self._levels_completed, done
            self._guid, available = answer["guid"], tuple(map(int, answer["available_actions"]))
            return Outcome(tuple(frames), str(answer["state"]), done, int(answer["win_levels"]), available, untouched)
        except ServerError as error:
            message = f"{name} at {base_url()} failed, and is not sent again: {error}"
            if self.scorecard.opened_elsewhere and self._guid is None and error.status in (400, 401, 403, 404):
                message += f" {_SHARED_CARD_ADVICE}"
            raise GameError(message) from error
        except (KeyError, TypeError, ValueError, OverflowError) as error:
            raise GameError(f"The answer to {name} from {base_url()} cannot be read: {error!r}") from error

    def close(self) -> None:
        if self._shared is None:
            try:
                self.scorecard.close()
            except ServerError as error:  # What was played is recorded, and the server closes an idle card by itself.
                logging.getLogger(__name__).warning("Scorecard %s was not closed: %s", self.scorecard.id, error)

    def _replace_scorecard(self) -> None:
        """A scorecard takes one play of each game, so another play needs another card."""
        refusal = f"{self._id} has been played under this scorecard, and competition mode allows no second reset()"
        if self._shared is not None:
            raise GameError(f"{refusal}.")
        fresh = Scorecard()
        try:
            if fresh.open_id() == self.scorecard.id:
                raise GameError(f"{refusal}.")
        except ServerError as error:
            raise GameError(f"{refusal}, nor another scorecard: {error}") from error
        self.close()
        self.scorecard = fresh

    def _look_up(self, name: str, version: str | None, pinned: str | None) -> dict[str, Any]:
        try:
            ids = [str(game["game_id"]) for game in self.scorecard.api.json("games")]
            versions = [id.partition("-")[2] for id in ids if id.partition("-")[0] == name]
            if not versions:
                missing = unknown(f"game at {base_url()}:", name, (id.partition("-")[0] for id in ids))
                raise ValueError(f"{missing} {ANONYMOUS_KEY_ADVICE}") if self.scorecard.api.anonymous else missing
            wanted = version or pinned or versions[0]
            if wanted not in versions:
                choices = " or ".join(f"version={other!r}" for other in versions)
                raise ValueError(f"{base_url()} has no version {wanted} of {name}. Pass {choices} to play that one.")
            return dict(self.scorecard.api.json("games/" + quote(f"{name}-{wanted}".rstrip("-"))))
        except ServerError as error:
            raise ServerError(f"Could not look up {name} at {base_url()}: {error}") from error
