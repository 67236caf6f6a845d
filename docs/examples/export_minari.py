"""Let the explorer play three instances of gen-slide, and export the runs as a Minari dataset.

python docs/examples/export_minari.py --out runs/slide
"""

import argparse
from pathlib import Path

import minari
import numpy as np

import vista_gym

parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
parser.add_argument("--out", type=Path, default=Path("runs/slide"))
parser.add_argument("--dataset", default="vista/slide-explorer-v0")
args = parser.parse_args()

for seed in range(3):
    vista_gym.run("gen-slide", "explorer", args.out / str(seed), seed=seed, max_actions=100)
vista_gym.to_minari(args.out, args.dataset, algorithm_name="explorer", description="The explorer on gen-slide")

for episode in minari.load_dataset(args.dataset):
    animations = np.split(episode.infos["frames"], episode.infos["frame_counts"].cumsum()[:-1])
    print(f"{len(episode)} actions, {episode.rewards.sum():.0f} levels, {sum(map(len, animations))} frames")
