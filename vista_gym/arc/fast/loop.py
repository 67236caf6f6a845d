"""An action's frames, without the pydantic reply that `perform_action` builds around them."""

from typing import Any

from arcengine import ActionInput, GameAction

from vista_gym.arc.fast.private import engine
from vista_gym.arc.fast.sprite import Pixels


def play(game: Any, action: ActionInput) -> list[Pixels]:
    """`game.perform_action(action, raw=True).frame`, for a RESET or a game that is not over."""
    game._full_reset = False
    if action.id is GameAction.RESET:
        game.handle_reset()
    game._set_action(action)
    frames: list[Pixels] = []
    while not game.is_action_complete():
        if len(frames) > engine.base_game.MAX_FRAME_PER_ACTION:
            raise ValueError("Action took too many frames")
        if game._next_level:
            game._really_set_next_level()
        else:
            game.step()
        frames.append(game.camera.render(game.current_level.get_sprites()))
    return frames
