"""`vista_gym.Run`: a run folder, with what a user makes of it."""

from __future__ import annotations

from vista_agents.chat import Chat, read_chats
from vista_agents.models.history import Layout
from vista_gym.outputs.usage import UsageRow, usage_of
from vista_gym.outputs.viewer import replay_html
from vista_gym.outputs.viewer.pages import framed
from vista_gym.runs.folder import RunFolder


class Run(RunFolder):
    """A run, finished or not, even while it is being played. In a notebook it displays as its replay."""

    @property
    def usage(self) -> list[UsageRow]:
        """A row for each model request. Their tokens, cost and seconds add up to the result's."""
        return usage_of(self, self.turns).rows

    def messages(self, *, chat_completions: bool = False) -> list[Chat]:
        """Each context just as the model saw it. With `chat_completions`, as such a server would have been sent it."""
        layout = Layout(chat=True) if chat_completions else None
        return list(read_chats(self.transcript, self.memory, self.manifest.interface_at, layout))

    def __repr__(self) -> str:
        return f"<Run of {self.task.name} at {self.folder}>"

    def _repr_html_(self) -> str:
        return framed(replay_html(self, self._renderer), f"The replay of {self.task.name}")
