"""Scripted models. They prove the harness, and say nothing about any real model."""

import io
import json

import numpy as np
from PIL import Image

from tests.support.model_server import Say
from vista_gym.arc.controls import ACTION_NAMES
from vista_gym.games import solve
from vista_renderers import make_renderer, view_at
from vista_renderers.members import picture_part


def solution(game, seed=0):
    """A built-in game's winning actions."""
    return [action for level in solve(game.removeprefix("gen-"), seed) for action in level]


def pixels(png):
    return np.asarray(Image.open(io.BytesIO(png)).convert("RGB"))


def facts_in(message):
    """The JSON object that a message starts with, if any."""
    for text in message.texts if message.role != "assistant" else ():
        if text.startswith("{"):
            return json.JSONDecoder().raw_decode(text)[0]
    return {}


def is_status(facts):
    """Under `lean`, the result of an action has a `state` only if that has changed."""
    return bool({"state", "changes", "taken"} & facts.keys())


def latest_status(request):
    """The last status that the model was told."""
    return next(facts for message in reversed(request.messages) if is_status(facts := facts_in(message)))


def asked_to_save(request):
    return "other tools are" in request.messages[-1].text


class Player:
    """Plays `actions` from whichever turn it is told, and saves when asked. It keeps no count of its own, so an
    action that the harness lost or doubled derails it. It clicks where `renderer` shows the cell, in the
    units that the tool names. With `at_once`, it lists that many actions in each call."""

    def __init__(self, actions, renderer="image", at_once=None):
        self.at_once = at_once
        self.actions = actions
        self.renderer = make_renderer(renderer)
        self.needs_picture = renderer == "3d"
        self.saves = 0
        self.level = 1

    def __call__(self, request):
        if asked_to_save(request):
            self.saves += 1
            if "save_summary" in request.tools:
                return Say(calls=[("save_summary", {"summary": f"summary {self.saves}"})])
            notes = {"guide": f"guide {self.saves}", "working_memory": f"plan {self.saves}"}
            return Say(calls=[("save_compact_checkpoint", notes)])
        status = latest_status(request)
        turn, self.level = status["turn"], status.get("levels_completed", self.level - 1) + 1
        if self.at_once:
            calls = [self.call(each, request) for each in range(turn, min(turn + self.at_once, len(self.actions)))]
            expected = f"I expect turn {turn + len(calls)}."
            return Say(expected, [("play", {"actions": calls})], reasoning=f"Thought {turn}.")
        return Say(f"I expect turn {turn + 1}.", [("play", self.call(turn, request))], reasoning=f"Thought {turn}.")

    def call(self, turn, request=None):
        action, x, y = self.actions[turn]
        if action != 6:
            return {"action": ACTION_NAMES[action]}
        grid = np.zeros((64, 64), np.uint8)
        if self.needs_picture:  # Where a block's top is depends on its height, which only the picture tells.
            shown = next(message for message in reversed(request.messages) if message.encoded_images)
            grid = self.renderer.decode(pixels(shown.images[-1]))
        view = view_at(self.renderer, turn, self.level)
        x, y = view.locate(grid, x, y)
        in_thousandths = request and "x and y 0 to 1000" in request.tools["play"].description
        if in_thousandths and np.ndim(picture := picture_part(view.render(grid))) == 3:
            height, width = picture.shape[:2]
            x, y = round((int(x) + 0.5) * 1000 / width), round((int(y) + 0.5) * 1000 / height)
        return {"action": "ACTION6", "x": int(x), "y": int(y)}
