"""The VISTA tools, over the episode that an env is playing."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import gymnasium as gym

from vista_agents.episodes import Episode, episode_class
from vista_agents.messages import Reply, Tool
from vista_agents.prompt import standard_prompt
from vista_agents.protocols import SetupError, brief_of
from vista_agents.score import score_of
from vista_agents.storage.transcript import Transcript
from vista_agents.tools.action_tool import ActionTool, Encoded
from vista_agents.tools.catalog import UserTools, offered_tools
from vista_agents.tools.coordinates import checked_units
from vista_agents.tools.definition import ToolContext
from vista_agents.tools.notes import Notes, notes_of
from vista_agents.tools.results import ToolResult, scale_pictures, scaled_sizes
from vista_agents.tools.spaces import SpaceControls
from vista_agents.tools.spelling import as_object
from vista_agents.tools.stack import ViewCheck, find_controls, find_memory
from vista_agents.tools.stages import Switches
from vista_agents.traits import PictureLimit, Units, traits_of


class Harness:
    """Lets a model play an env that is in `VisualMemory`, look back and keep notes. Only `play` costs an action.

    Args:
        env: It is reset only if no episode is live. After any reset, the model starts with no notes.
        switches: They choose among the built-in tools.
        transcript: Calls and notes are kept there, and a later harness on the same episode finds the notes again.
        tools: Tools of your own, each a `ToolDefinition` or `module:NAME`.
        coordinates: How the model writes points and regions on a picture: `pixels`, or `thousandths` of its sides.
        picture_limit: A larger picture is scaled down, and the model points in the smaller one. It is the longest side
            in pixels, a `PictureLimit` or a table of its fields, or `False` for none.
        model: The model's name. Its row in the table of models gives the defaults of the two arguments above.
    """

    def __init__(
        self,
        env: gym.Env[Any, Any],
        switches: Switches | None = None,
        transcript: Transcript | None = None,
        tools: UserTools = None,
        coordinates: Units | None = None,
        picture_limit: PictureLimit | Mapping[str, Any] | int | None = None,
        model: str | None = None,
    ) -> None:
        self.env = env
        self.switches = switches or Switches()
        traits = traits_of(model)
        self.coordinates = traits.coordinates if coordinates is None else checked_units(coordinates)
        self.picture_limit = traits.picture_limit if picture_limit is None else PictureLimit.parse(picture_limit)
        self.transcript = transcript or Transcript()
        self._scaled_sizes = scaled_sizes(self.transcript)
        self.memory = find_memory(env)
        self.controls = find_controls(env)
        self._definitions = {tool.name: tool for tool in offered_tools(self.controls, self.switches, tools)}
        self._view_check = ViewCheck(env)
        self._save_tool = "save_summary" if self.switches.context == "summary" else "save_compact_checkpoint"
        self._begin(None if self.memory.live else env.reset())

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Reply:
        """Start another episode, with nothing carried over from this one, and return its opening view."""
        self._begin(self.env.reset(seed=seed, options=options))
        return self.observe()

    def _begin(self, opening: tuple[Any, dict[str, Any]] | None) -> None:
        """Take up the env's episode. `opening` is what `env.reset` has just returned, if it was called."""
        self.brief = brief_of(self.controls)
        self._action_tool = ActionTool(self.controls, self.switches, self.coordinates, self.picture_limit)
        others = (definition.tool_in(self.coordinates) for definition in self._definitions.values())
        self.tools: list[Tool] = [self._action_tool.tool, *others]
        """The tools as the model sees them. The action tool comes first."""
        self._episode = self._open_episode(just_reset=opening is not None)
        if opening is not None:
            self.check_view(*opening)
        self.episode.clear_stale_working_notes()  # The process may have died just after a level-up.

    @property
    def prompt(self) -> str:
        """The standard system prompt for this task and these tools."""
        return standard_prompt(self.brief, self.tools, self._action_tool.longest_sequence)

    @property
    def score(self) -> float | None:
        """The episode's score so far, as a run would report it. `None` for a game that has no baselines."""
        info = self.memory.history(self.turn)[0].info
        return score_of(self.memory, info, sums_rewards=isinstance(self.controls, SpaceControls))

    @property
    def turn(self) -> int:
        return len(self.memory) - 1

    @property
    def done(self) -> bool:
        """Whether the episode has ended."""
        return not self.memory.live or self.episode.done

    @property
    def notes(self) -> Notes:
        return notes_of(self.episode.context)

    @property
    def can_save(self) -> bool:
        """Whether the model has a tool with which to carry its state into a fresh context."""
        return self._save_tool in self._definitions

    @property
    def handoff_pending(self) -> bool:
        """Whether the other tools are paused until the model saves its state."""
        return self.episode.handoff_pending or (self.episode.is_warmed_up and not self.done)

    @property
    def handoff_request(self) -> str:
        if self.episode.is_warmed_up and self.episode.closing_request:
            return self.episode.closing_request
        return (
            f"Your context is nearly full, so the other tools are paused. Call {self._save_tool} now, with all you "
            "need to go on. You will then continue from the current frame, in a fresh context with what you saved."
        )

    def end_warm_up_after(self, levels: int) -> None:
        """End this episode once these levels are finished, and the model has saved what it has learnt."""
        episode, calls = self.episode, self.transcript.episode_events("tool")
        episode.warm_up = levels
        saved_at = {call["turn"] for call in calls if call["name"] == self._save_tool and not call["is_error"]}
        if self.can_save and not (episode.is_warmed_up and self.turn in saved_at):
            episode.closing_request = (
                f"Level complete. The other tools are now paused. Call {self._save_tool} with all that you have learnt "
                "about this game. You will play the later levels in a fresh context, with only what you save."
            )

    def observe(self) -> Reply:
        """Return what a fresh context starts from. This costs no action, and ends a handoff, saved or not.

        It shows the current frame and status and, later in a game, the notes, the last action and the level's attempts.
        """
        episode = self._playable_episode()
        episode.handoff_pending = False
        return self._within_limit(episode.open_context().reply())

    def begin_handoff(self) -> Reply:
        """Pause the other tools until the model has saved its state, and return the message that asks it to."""
        self.episode.handoff_pending = True
        self.transcript.write("handoff", self.turn, text=self.handoff_request)
        return Reply(self.handoff_request)

    def call(self, name: str, arguments: Mapping[str, Any] | str | None = None, *, same_reply: bool = False) -> Reply:
        """Run a tool. A call that cannot be run is a free error that says what is valid.

        `same_reply` says that the model made this call together with the previous one, without seeing its result.
        Only the first action of such a group is taken.
        """
        episode, turn = self._playable_episode(), self.turn
        episode.response_has_acted &= same_reply
        is_action = name == self.tools[0].name
        may_act = is_action and not (episode.response_has_acted or self.handoff_pending or self.done)
        try:
            if not is_action and name not in self._definitions:
                raise ValueError(f"There is no tool {name!r}. The tools are {', '.join(t.name for t in self.tools)}.")
            if self.handoff_pending and name != self._save_tool:
                raise ValueError(self.handoff_request)
            if is_action:
                arguments = self._admit_action(arguments, episode)
                sequence = self._action_tool.sequence_in(arguments)
                first = self._action_tool.encode(sequence[0] if sequence else arguments, episode.context.coordinates())
            else:
                arguments = as_object(arguments)
                result = self._definitions[name].run(episode.context, arguments)
                episode.handoff_pending = False  # During a handoff, only the tool that saves gets this far.
                episode.closing_request = None if episode.is_warmed_up else episode.closing_request
        except (ValueError, IndexError) as error:
            result = ToolResult({"error": str(error), "note": "No action was spent."})
            if not (may_act and (replacement := episode.replace_action(result))):
                return self._reply(turn, name, arguments, result, is_error=True)
            first, sequence = replacement, None
        return self._act(turn, arguments, first, sequence) if is_action else self._reply(turn, name, arguments, result)

    def finish_action(self, arguments: Mapping[str, Any] | str, start: int) -> Reply:
        """Finish a call of the action tool that was made at turn `start`, and had acted before a stop cut it short."""
        self._playable_episode().response_has_acted, sequence = True, None
        with suppress(ValueError):  # Another action may have been taken for arguments that cannot be read.
            arguments = self._action_tool.respell(as_object(arguments))
            sequence = self._action_tool.sequence_in(arguments)
        return self._act(start, arguments, None, sequence)

    def act_on_text(self, text: str) -> None:
        """Try a response that called no tool as the action, if the task takes its answer that way."""
        if (arguments := self.episode.arguments_in(text)) is not None:
            self.call(self.tools[0].name, arguments)

    def check_view(self, observation: Any, info: Mapping[str, Any]) -> None:
        """Raise `SetupError` if the model would be shown something else than this, the env's latest observation.

        The harness checks each step and reset that it makes. Call this after one that you made yourself.
        """
        if mismatch := self._view_check.mismatch(observation, info):
            self.episode.view_mismatch = mismatch
            raise SetupError(mismatch)

    @property
    def episode(self) -> Episode:
        """The state of the env's current episode, which an agent's loop restores after a stop."""
        if self._episode.number != self.memory.episode:
            self._episode = self._open_episode(just_reset=False)
        return self._episode

    def _open_episode(self, *, just_reset: bool) -> Episode:
        follows_another = self.transcript.mark_episode(self.memory.episode, just_reset=just_reset)
        context = ToolContext(
            self.memory, self.controls, self.transcript, {}, self.switches, self.coordinates, self.picture_limit
        )
        if follows_another:
            notes_of(context).copy_to_files()
        has_working_notes = "write_working" in self._definitions or "save_compact_checkpoint" in self._definitions
        return episode_class(context)(self.memory.episode, context, self._action_tool, self._step, has_working_notes)

    def _playable_episode(self) -> Episode:
        episode = self.episode
        if episode.view_mismatch:
            raise SetupError(episode.view_mismatch)
        return episode

    def _admit_action(self, arguments: Mapping[str, Any] | str | None, episode: Episode) -> dict[str, Any]:
        """The arguments of a call of the action tool. Raises a `ValueError` if no action may be taken now."""
        # A first action that fails counts too, since the later ones were planned on its success.
        second, episode.response_has_acted = episode.response_has_acted, True
        if self.done:
            raise ValueError("The game has ended, and takes no more actions.")
        if second:
            raise ValueError("Only the first action of a reply is taken. See its result, then take the next one.")
        return self._action_tool.respell(as_object(arguments))

    def _act(self, start: int, arguments: Any, first: Encoded | None, sequence: list[Any] | None) -> Reply:
        name, marks = self.tools[0].name, {} if first else {"continued": True}
        try:
            result = self.episode.act(start, first, sequence)
        except BaseException as error:  # What the game or a budget raises is no free error, so it goes up.
            if self.turn > start:
                taken = list(map(self.episode.describe_turn, range(start + 1, self.turn + 1)))
                facts = {"turn": self.turn, "taken": taken, "stopped": str(error) or type(error).__name__}
                self._reply(start, name, arguments, ToolResult(facts), interrupted=True, **marks)
            raise
        return self._reply(start, name, arguments, result, **marks)

    def _step(self, encoded: Encoded) -> None:
        action, call = encoded
        self.memory.announce(call)
        observation, _, terminated, truncated, info = self.env.step(action)
        self.episode.ended = bool(terminated or truncated)
        self.check_view(observation, info)

    def _reply(
        self, turn: int, name: str, arguments: Any, result: ToolResult, is_error: bool = False, **marks: bool
    ) -> Reply:
        """Log a call that was made at `turn`, and return its result with the rewards since."""
        reply, fields = self._within_limit(result.reply(is_error=is_error)), result.record(self.transcript) | marks
        self.transcript.write("tool", turn, name=name, arguments=arguments, is_error=is_error, **fields)
        rewards = (record.reward for record in self.memory.history(turn + 1))
        return replace(reply, reward=float(sum(rewards)))

    def _within_limit(self, reply: Reply) -> Reply:
        """Scale down any picture that is too large for the model, and log the size that it gets."""
        for size in (picture.size for picture in reply.pictures):
            if size not in self._scaled_sizes and (sent := self.picture_limit.fit(size)) != size:
                self._scaled_sizes[size] = sent
                fields = dict(zip(("width", "height", "sent_width", "sent_height"), size + sent, strict=True))
                self.transcript.write("scaled", self.turn, sync=True, **fields)
        return scale_pictures(reply, self._scaled_sizes)
