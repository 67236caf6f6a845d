"""A few cheap requests that show whether a model is set up to play. They take the same path as a run's."""

from __future__ import annotations

import copy
import io
import math
import re
import time
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Literal, cast

from PIL import Image, ImageDraw

from vista_agents.context import SET_TOOL_PARSER, is_unparsed_call
from vista_agents.messages import Picture, Reply, Response, Tool, Usage
from vista_agents.models import ContextOverflow, Conversation, Model
from vista_agents.models.faults import ACCOUNT
from vista_agents.models.providers import CHAT, GOOGLE, VERTEX
from vista_agents.protocols import Context, SetupError, Stop
from vista_agents.tools.coordinates import FULL_SCALE, with_units
from vista_agents.traits import PictureLimit, Units

type Status = Literal["ok", "unknown", "failed", "fatal"]

TOPICS = ("key", "tools", "pictures", "coordinates", "reasoning", "cache", "price")
PATIENCE_SECONDS, REPLY_SECONDS = 5.0, 300.0
SMALLEST_SIDE = 256
SIDE = 512
"""The side of the first picture, in which pixels and thousandths are far apart."""
MARKS = ((0.8, 0.6), (0.65, 0.85))
"""The middle of the disc in each picture, as shares of its side."""
TOLERANCE = 0.08
FULL_PATCH, COARSEST_PATCH = 32, 64
"""A picture is taken as whole at one token for a square of the first side, and as shrunk at fewer for the second."""
PROMPT = "This is a test of the connection. Answer each message with one call of `point`. Ignore this padding:"
PADDING = " one two three four five six seven eight nine ten" * 420
"""It makes the prompt longer than the shortest that a provider caches, which is assumed to be 4,096 tokens at most."""
_XY = {"x": {"type": "integer"}, "y": {"type": "integer"}}
POINT = Tool("point", "Give a point, from the top left.", {"type": "object", "properties": _XY, "required": [*_XY]})
NEEDS_VISION = "Serve with vision (--mmproj for llama.cpp, --limit-mm-per-prompt for vLLM), or use --renderer text."
DROPS_PICTURES = f"The server drops pictures, which add no token. {NEEDS_VISION}"
NEEDS_TEMPLATE = "Give it a template with tools: --chat-template-file for llama.cpp, --chat-template for vLLM."
NEEDS_SIZE = "Raise the server's limit on a picture's size, or give it as --agent-arg picture_limit=PIXELS."
REFUSALS = (
    ("key", ACCOUNT.pattern, "Check the account, and set {key}."),
    ("tools", r"tool.?(choice|call.parser)|support tool|--jinja", SET_TOOL_PARSER),
    ("pictures", r"image|vision|multi.?modal", NEEDS_VISION),
    ("reasoning", r"reasoning|thinking|signature", "Change --effort, or use the provider's own prefix in --model."),
    ("key", r"^HTTP 404", "Check --model and --base-url."),
)
"""For the words of a refusal: the topic at fault, and what mends it."""


@dataclass(frozen=True)
class Finding:
    """The result for one topic. A `fatal` failure is one that is sure to spoil a run's result or waste its money."""

    topic: str
    status: Status
    text: str

    @property
    def failed(self) -> bool:
        return self.status in ("failed", "fatal")


@dataclass(frozen=True)
class CheckResult:
    """A finding for each of `TOPICS`, and what the requests spent. It is `complete` unless an error cut it short."""

    findings: tuple[Finding, ...]
    usage: Usage
    complete: bool


@dataclass(frozen=True)
class ModelCheck:
    """The check of one model. Agents whose `setup` is equal need only one check between them."""

    model: Model
    coordinates: Units
    picture_limit: PictureLimit
    setup: Mapping[str, Any]

    def run(self, side: int = SIDE) -> CheckResult:
        """Send the requests, with pictures of up to `side` pixels a side; with 0, send no picture."""
        with closing(model := copy.copy(self.model)):
            model.patience = min(model.patience, PATIENCE_SECONDS)
            return _Checker(model, self.coordinates, self.picture_limit, side).run()


class _Checker:
    """Asks and judges. It is also the `Context` of its conversations, of which they use only four methods."""

    def __init__(self, model: Model, units: Units, limit: PictureLimit, side: int) -> None:
        self._model, self._units, self._tool = model, units, with_units(POINT, units)
        sent = side and limit.fit((max(side, SMALLEST_SIDE),) * 2)[0]
        self._sides = min(sent, SIDE), sent
        self._is_over_limit = sent < side and limit == model.traits.picture_limit  # The user's own limit is no fault.
        self._found = {topic: Finding(topic, "unknown", "Not tested.") for topic in TOPICS}
        self._bills: list[Usage] = []
        self._deadline, self._complete = math.inf, False

    def record_usage(self, **usage: Any) -> None:
        self._bills.append(Usage(**usage))

    def wait(self, seconds: float) -> None:
        if time.monotonic() > self._deadline:
            raise Stop("too_slow", f"A reply took over {REPLY_SECONDS:.0f} s.")
        time.sleep(seconds)

    def log(self, *ignored: object) -> None:
        """Do nothing, since the fault that ends the retries is raised."""

    report_outage = log

    def run(self) -> CheckResult:
        try:
            self._model.check()
            self._converse()
        except SetupError as error:
            self._note("key", "fatal", str(error))
        except (Stop, ContextOverflow) as error:
            self._judge_error(error)
        usage = sum(self._bills, Usage())
        if usage.cost is not None and (usage.cost or self._model.priced):
            self._note("price", "ok", "The price is known, so a cap on cost can be kept.")
        else:
            mend = """Give dollars a million tokens, as in --agent-arg 'prices={"input": 1, "output": 5}'."""
            self._note("price", "failed", f"The price is unknown. {mend}")
        return CheckResult(tuple(self._found.values()), usage, self._complete)

    def _note(self, topic: str, status: Status, text: str) -> None:
        self._found[topic] = Finding(topic, status, text)

    def _converse(self) -> None:
        """Ask once without a picture, so that a server without vision is known by that, and then once for each disc."""
        conversation = self._model.conversation(PROMPT + PADDING, [self._tool], cast("Context", self))
        questions = [Reply("Give the point whose x is the 30th prime, and whose y is the 40th.")]
        questions += (_question(side, mark, self._units) for side, mark in zip(self._sides, MARKS, strict=True))
        responses, bills = list[Response](), list[Usage]()
        for question in questions:
            calls = responses[-1].calls if responses else ()
            for call in calls:
                conversation.add_result(call, question if call is calls[0] else Reply("Ignored."))
            if not calls:
                conversation.add(question)
            estimate = conversation.size.tokens
            try:
                responses.append(self._ask(conversation))
            except ContextOverflow:  # A count that a dropped picture did not raise is taken for a truncation.
                is_dropped = bills and question.pictures and self._tokens_added(pictures=question.pictures) <= 0
                if is_dropped and self._bills[-1].input_tokens < bills[0].input_tokens:
                    self._note("pictures", "fatal", DROPS_PICTURES)
                    return
                raise
            bills.append(self._bills[-1])
            self._note("key", "ok", "The server answers, and accepts the key and the model's name.")
        # One count for every request says nothing, and nor does the estimate that stands in for a missing count.
        counts_tokens = bills[0].input_tokens < bills[-1].input_tokens != estimate
        self._judge_reasoning(responses)
        self._judge_cache(bills, counts_tokens)
        self._judge_tools(responses, counts_tokens)
        if self._sides[0]:
            self._judge_pictures(responses[1:], counts_tokens)
        if self._is_over_limit and not self._found["pictures"].failed:
            self._note("pictures", "failed", f"This model gets the view at {self._sides[1]} px. Use a smaller view.")
        self._complete = True

    def _ask(self, conversation: Conversation) -> Response:
        self._deadline = time.monotonic() + REPLY_SECONDS
        return conversation.ask()

    def _tokens_added(self, tools: tuple[Tool, ...] = (), pictures: tuple[Picture, ...] = ()) -> int:
        """Return how much these add to the server's count of a short request."""
        counts = []
        for offered, shown in (((), ()), (tools, pictures)):
            conversation = self._model.conversation("Be brief.", offered, cast("Context", self))
            conversation.add(Reply("Say OK.", shown))
            self._ask(conversation)
            counts.append(self._bills[-1].input_tokens)
        return counts[1] - counts[0]

    def _judge_error(self, error: Stop | ContextOverflow) -> None:
        said, reason = f"{str(error).rstrip('.')}.", getattr(error, "reason", "overflow")
        key = " or ".join(self._model.endpoint.provider.key_variables) or "the provider's credentials"
        for topic, pattern, mend in REFUSALS if reason in ("model_refused", "overflow") else ():
            # The model's name comes before the colon, and may itself hold one of these words.
            if re.search(pattern, said.partition(": ")[2], re.IGNORECASE):
                return self._note(topic, "fatal", f"{said} {mend.format(key=key)}")
        if reason == "model_unreachable" and not self._model.connect().answered:
            return self._note("key", "fatal", f"{said} Check --base-url, and that the server is running.")
        mends = {"overflow": "The check needs a context of 8,000 tokens.", "model_unreachable": "Try again later."}
        return self._note("key", "failed", f"{said} {mends.get(reason, 'Check the server, --model and --effort.')}")

    def _judge_tools(self, responses: list[Response], counts_tokens: bool) -> None:
        if any(not (each.calls or each.cut) and is_unparsed_call(each.text, [POINT.name]) for each in responses):
            self._note("tools", "fatal", f"The server returns calls as text. {SET_TOOL_PARSER}")
        elif any(response.calls for response in responses):
            self._note("tools", "ok", "The model's calls are parsed.")
        elif counts_tokens and self._tokens_added(tools=(self._tool,)) <= 0:
            self._note("tools", "fatal", f"The server drops the tools, which add no token. {NEEDS_TEMPLATE}")
        elif all(response.capped and not response.text for response in responses):
            self._note("tools", "failed", "Each reply was cut off. Raise max_output_tokens, or lower --effort.")
        else:
            self._note("tools", "unknown", "The model called no tool. It may be too weak to play.")

    def _judge_pictures(self, responses: list[Response], counts_tokens: bool) -> None:
        """Judge by where the model points and, since a weak model may point anywhere, by the server's count."""
        side, subject = self._sides[1], f"A picture of {self._sides[1]} px"
        first, second = map(_scale_of, responses, MARKS)
        scales = {"pixels": self._sides, "thousandths": (FULL_SCALE, FULL_SCALE)}
        fits = [units for units, (a, b) in scales.items() if _is_near(first, a) and _is_near(second, b)]
        if self._units in fits:
            self._note("coordinates", "ok", f"The model points in {self._units}, as it is asked to.")
        elif fits:
            self._note("coordinates", "fatal", f"The model points in {fits[0]}. Set --agent-arg coordinates={fits[0]}.")
        else:
            self._note("coordinates", "unknown", "The model found the disc neither in pixels nor in thousandths.")
        pictures = _question(side, MARKS[1], self._units).pictures
        if "pixels" in fits:
            self._note("pictures", "ok", f"{subject} arrives whole: the model points to the right pixels.")
        elif not counts_tokens:
            self._note("pictures", "unknown", "Neither the points nor the counts of tokens tell their size.")
        elif (tokens := self._tokens_added(pictures=pictures)) >= (side // FULL_PATCH) ** 2:
            self._note("pictures", "ok", f"{subject} takes {tokens:,} tokens, which is enough for its full size.")
        elif not fits and 0 < second < side and _is_near(first, min(second, self._sides[0])):
            self._note("pictures", "fatal", f"{subject} arrives at about {second:.0f} px. {NEEDS_SIZE}")
        elif not fits and tokens <= 0:
            self._note("pictures", "fatal", DROPS_PICTURES)
        elif 0 < tokens < (side // COARSEST_PATCH) ** 2:
            self._note("pictures", "failed", f"{subject} takes {tokens:,} tokens, too few for its size. {NEEDS_SIZE}")
        else:
            self._note("pictures", "unknown", f"{subject} takes {tokens:,} tokens, which does not tell its size.")

    def _judge_reasoning(self, responses: list[Response]) -> None:
        mend = "Set --reasoning-parser for vLLM, or --reasoning-format for llama.cpp."
        if any("</think>" in response.text for response in responses):
            self._note("reasoning", "failed", f"Reasoning comes back inside the reply's text. {mend}")
        elif any(response.reasoning for response in responses):
            self._note("reasoning", "ok", "Reasoning comes back, and the server takes it in the next request.")
        elif self._model.effort == "none":
            self._note("reasoning", "ok", "It is turned off.")
        elif self._model.effort and self._model.endpoint.provider is CHAT:
            self._note("reasoning", "failed", f"None came back at effort {self._model.effort}. {mend}")
        else:
            self._note("reasoning", "unknown", "None came back. The model may not reason, or had no need to.")

    def _judge_cache(self, bills: list[Usage], counts_tokens: bool) -> None:
        last, mend = bills[-1], "Turn prompt caching on in the server, and in any proxy before it."
        if read := max(bills[1:], key=lambda bill: bill.cache_read_tokens).cache_read_tokens:
            self._note("cache", "ok", f"A request read {read:,} tokens from the cache.")
        elif not counts_tokens:
            self._note("cache", "unknown", "The server does not count tokens.")
        elif last.input_tokens < 2 * last.cache_write_tokens:
            self._note("cache", "fatal", "Each request pays to write the cache, and none reads it. Bypass any proxy.")
        elif self._model.endpoint.provider in (GOOGLE, VERTEX):
            self._note("cache", "unknown", "No read was reported, but Gemini does not promise one.")
        elif (self._model.cost(Usage(1000, 0, 1000)) or 0) < (self._model.cost(Usage(1000)) or 0):
            self._note("cache", "failed", f"No read was reported, so each request pays for all its history. {mend}")
        else:
            self._note("cache", "unknown", "No read was reported. At these prices, one is not known to save money.")


def _question(side: int, mark: tuple[float, float], units: Units) -> Reply:
    if not side:
        return Reply("Give the next such point.")
    image, png = Image.new("RGB", (side, side), "white"), io.BytesIO()
    ImageDraw.Draw(image).circle((mark[0] * side, mark[1] * side), side / 32, "red")
    image.save(png, "PNG")
    return Reply(f"Give the middle of the red disc in this picture, in {units}.", (Picture("", png.getvalue()),))


def _scale_of(response: Response, mark: tuple[float, float]) -> float:
    """Return the length of a picture's side in the model's units, or 0 if its point is not the disc's on any scale."""
    try:
        x, y = (float(response.calls[0].arguments[name]) / share for name, share in zip("xy", mark, strict=True))  # type: ignore[index]
    except (LookupError, TypeError, ValueError, OverflowError):
        return 0
    return (x + y) / 2 if _is_near(x, y) else 0


def _is_near(found: float, expected: float) -> bool:
    return abs(found - expected) < TOLERANCE * expected
