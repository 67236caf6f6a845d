"""A scripted model that passes `vista-gym check`, unless a fault is planted in it."""

import io
import json
import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

from tests.support.model_server import Say


def is_check(request):
    return "play" not in request.tools and "answer" not in request.tools


@dataclass
class Pointer:
    """Finds the disc in the picture as its server passes it on, and counts tokens by what was passed on."""

    thousandths: bool = False
    longest_side: int = 10_000
    drops_pictures: bool = False
    drops_tools: bool = False
    calls: str = "parsed"
    """Or `text`, for a server without a parser; or `never` or `astray`, for a weak model."""
    reasoning: str = "Let me look."
    text: str = ""
    cache: str = "read"
    """Or `written` or `none`."""
    before: int = 0

    def __call__(self, request):
        if not is_check(request):
            return Say(calls=[("play", {"action": "ACTION1"})], input_tokens=1000, output_tokens=0)
        pngs = [] if self.drops_pictures else [png for message in request.messages for png in message.images]
        pictures = [Image.open(io.BytesIO(png)).convert("RGB") for png in pngs]
        for picture in pictures:
            picture.thumbnail((self.longest_side, self.longest_side))
        tokens = len(request.system + "".join(message.text for message in request.messages)) // 5
        tokens += sum(math.ceil(picture.width / 28) ** 2 for picture in pictures)
        tokens += 0 if self.drops_tools else 100 * len(request.tools)
        point = self.find_disc(pictures[-1]) if pictures and self.calls != "astray" else {"x": 113, "y": 173}
        text, calls = self.text, [("point", point)]
        if self.calls == "text":
            text, calls = f"<tool_call>{json.dumps({'name': 'point', 'arguments': point})}</tool_call>", []
        elif self.calls == "never" or self.drops_tools or not request.tools:
            text, calls = "It is a nice day.", []
        read = self.before if self.cache == "read" and request.messages[1:] else 0
        self.before, written = tokens, tokens * (self.cache == "written")
        return Say(text, calls, self.reasoning, tokens, cache_read_tokens=read, cache_write_tokens=written)

    def find_disc(self, picture):
        y, x = np.argwhere(np.asarray(picture)[..., 1] < 128).mean(axis=0)
        scale = 1000 / picture.width if self.thousandths else 1
        return {"x": round(x * scale), "y": round(y * scale)}
