"""A game as an Inspect AI task: inspect eval inspect_task.py --model anthropic/claude-opus-5 -T episodes=10"""

import base64

import gymnasium as gym
from inspect_ai import Task, task
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageTool, ChatMessageUser, ContentImage, ContentText, get_model
from inspect_ai.scorer import Score, mean, scorer, stderr
from inspect_ai.solver import solver
from inspect_ai.tool import ToolInfo, ToolParams

import vista_gym
from vista_agents import Harness


def content(reply):
    return [
        ContentText(text=part)
        if isinstance(part, str)
        else ContentImage(image=f"data:image/png;base64,{base64.b64encode(part).decode()}")
        for part in reply.parts
    ]


@solver
def play(game):
    async def solve(state, generate):
        with vista_gym.VisualMemory(gym.make(game)) as env:
            harness = Harness(env, model=get_model().name)
            opening = harness.reset(seed=state.metadata["seed"])
            tools = [
                ToolInfo(name=tool.name, description=tool.description, parameters=ToolParams(**tool.schema))
                for tool in harness.tools
            ]
            state.messages = [ChatMessageSystem(content=harness.prompt), ChatMessageUser(content=content(opening))]
            while not harness.done:
                state.output = await get_model().generate(state.messages, tools)
                state.messages.append(state.output.message)
                if not state.output.message.tool_calls:
                    break
                for number, call in enumerate(state.output.message.tool_calls):
                    reply = harness.call(call.function, call.arguments, same_reply=number > 0)
                    state.store.set("score", harness.score)  # At once, since a limit may end the sample on any line.
                    state.messages.append(
                        ChatMessageTool(content=content(reply), tool_call_id=call.id, function=call.function)
                    )
        return state

    return solve


@scorer(metrics=[mean(), stderr()])
def game_score():
    async def score(state, target):
        return Score(value=state.store.get("score", 0.0))

    return score


@task
def vista(game="vista/gen-flip-v0", episodes=10):
    samples = [Sample(input=f"{game}, seed {seed}", metadata={"seed": seed}) for seed in range(episodes)]
    return Task(dataset=samples, solver=play(game), scorer=game_score(), message_limit=200)
