"""A game as a verifiers taskset. With this folder on PYTHONPATH:

vf-eval verifiers-taskset -m MODEL --env.taskset.model MODEL -n 10 --no-push --env.agent.max-turns 100 \
    --env.agent.harness.id null --env.agent.runtime.type subprocess
"""

import base64
import itertools

import gymnasium as gym
import verifiers.v1 as vf
from mcp.types import CallToolResult, ImageContent, TextContent, Tool

import vista_gym
from vista_agents import Harness

__all__ = ["GameTaskset"]


class GameData(vf.TaskData):
    game: str
    renderer: str
    model: str
    seed: int


class GameState(vf.State):
    score: float = 0.0


class GameTools(vf.Toolset[vf.ToolsetConfig, GameState]):
    """verifiers starts one of these for each rollout, in a process of its own."""

    TOOL_PREFIX = None

    async def setup_task(self, task):
        self.harness = Harness(vista_gym.VisualMemory(gym.make(task.game, renderer=task.renderer)), model=task.model)
        self.harness.reset(seed=task.seed)

    def register(self, mcp):
        mcp.list_tools, mcp.call_tool = self.list_tools, self._with_state(self.call_tool)

    async def list_tools(self):
        return [Tool(name=t.name, description=t.description, input_schema=t.schema) for t in self.harness.tools]

    async def call_tool(self, name, arguments, context=None):
        reply = self.harness.call(name, arguments)
        self.state.score = self.harness.score
        content = [
            TextContent(type="text", text=part)
            if isinstance(part, str)
            else ImageContent(type="image", data=base64.b64encode(part).decode(), mime_type="image/png")
            for part in reply.parts
        ]
        return CallToolResult(content=content, is_error=reply.is_error)


class GameTask(vf.Task[GameData, GameState, vf.TaskConfig]):
    @classmethod
    def toolsets(cls, config):
        return [GameTools(vf.ToolsetConfig())]

    @vf.reward
    async def game_score(self, trace):
        return trace.state.score / 100


class GameConfig(vf.TasksetConfig):
    game: str = "vista/gen-flip-v0"
    renderer: str = "image"
    """verifiers sends pictures inside tool messages, which OpenAI refuses. For such a server, choose `text`."""
    model: str = ""
    """The name of the model that plays, which decides the scale of its points and the size of its pictures."""


class GameTaskset(vf.Taskset[GameTask, GameConfig]):
    INFINITE = True

    def load(self):
        game, renderer, model = self.config.game, self.config.renderer, self.config.model
        harness = Harness(vista_gym.VisualMemory(gym.make(game, renderer=renderer)), model=model)
        for seed in itertools.count():
            content = [
                {"type": "text", "text": part}
                if isinstance(part, str)
                else {
                    "type": "image_url",
                    "image_url": {"url": f"data:image/png;base64,{base64.b64encode(part).decode()}"},
                }
                for part in harness.reset(seed=seed).parts
            ]
            prompt = [{"role": "user", "content": content}]
            data = GameData(
                game=game, renderer=renderer, model=model, seed=seed, system_prompt=harness.prompt, prompt=prompt
            )
            yield GameTask(data, self.config.task)


if __name__ == "__main__":
    GameTools.run()
