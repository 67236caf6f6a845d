"""A module that the user's agent imports only once it plays."""

import random


def move(seed, turn):
    return random.Random(f"{seed} {turn}").randint(1, 4), 0, 0
