"""A renderer of your own: every cell is a round bead. Running this checks it, plays with it and writes beads.png."""

from dataclasses import dataclass
from pathlib import Path

import gymnasium as gym
import numpy as np

from vista_renderers import PALETTE, Renderer, as_grid, check_renderer, register_renderer

FELT = np.array([24, 60, 66], np.uint8)


@dataclass(frozen=True)
class Beads(Renderer):
    pitch: int = 10  # fields are the settings: a run stores them, and a sweep can vary them

    def __post_init__(self):
        if self.pitch not in range(4, 33):
            raise ValueError(f"pitch must be an integer from 4 to 32, not {self.pitch!r}")

    @property
    def space(self):
        return gym.spaces.Box(0, 255, (64 * self.pitch, 64 * self.pitch, 3), np.uint8)

    def render(self, grid):
        squares = PALETTE[as_grid(grid)].repeat(self.pitch, axis=0).repeat(self.pitch, axis=1)
        bead = np.hypot(*np.indices((self.pitch, self.pitch)) - (self.pitch - 1) / 2) < 0.45 * self.pitch
        return np.where(np.tile(bead, (64, 64))[..., None], squares, FELT)

    def pick(self, grid, x, y):
        cell = int(x // self.pitch), int(y // self.pitch)
        return cell if min(cell) >= 0 and max(cell) < 64 else None

    def locate(self, grid, x, y):
        return x * self.pitch + self.pitch // 2, y * self.pitch + self.pitch // 2

    def decode(self, observation):
        centres = observation[self.pitch // 2 :: self.pitch, self.pitch // 2 :: self.pitch]
        return (centres[:, :, None] == PALETTE).all(axis=-1).argmax(axis=-1).astype(np.uint8)


def main():
    register_renderer("beads", Beads)
    check_renderer("beads")
    env = gym.make("vista_gym:vista/gen-slide-v0", renderer={"name": "beads", "pitch": 12})
    observation, _ = env.reset(seed=0)
    Path("beads.png").write_bytes(Beads(12).to_png(observation))
    print("Beads passes check_renderer. Wrote beads.png.")


if __name__ == "__main__":
    main()
