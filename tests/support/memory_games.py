"""Plays gen-echo and gen-recall from their frames alone. It imports nothing of the games, and never sees a seed.

`next_actions(name, turn, fetch)` gives the `(action, x, y)` steps, in cells, to take after `turn`, the latest one.
`fetch(turn, frame)` returns a past frame as a 64 by 64 grid; frame -1 is a turn's last. Nothing is kept between calls,
so a caller that lacks a frame can raise from `fetch`, get the frame, and call again.
"""

from collections import deque

import numpy as np

WHITE, BLACK, FIRST_BRIGHT = 0, 5, 6
DISPLAY = np.s_[4:29, 19:44]
PADS_Y, SLOTS_Y = 50, 35


def next_actions(name, turn, fetch):
    player = {"echo": echo, "recall": recall}[name.removeprefix("gen-")]
    return player(turn, lambda turn, frame: np.asarray(fetch(turn, frame)))


def pads(grid):
    """The keypad's 7 by 7 tiles, by their left edge."""
    top, tray = grid[PADS_Y], grid[PADS_Y - 1, 31]
    lefts = [x for x in range(1, 57) if top[x - 1] == top[x + 7] == tray and (top[x : x + 7] != tray).all()]
    return {x: grid[PADS_Y : PADS_Y + 7, x : x + 7] for x in lefts}


def press(grid, matches):
    (x,) = (x for x, tile in pads(grid).items() if matches(tile))
    return 6, x + 3, PADS_Y + 3


def echo(turn, fetch):
    """One press at a time, because the pads may move."""
    now = fetch(turn, -1)
    entered = np.count_nonzero(now[SLOTS_Y] >= FIRST_BRIGHT) // 7
    played = turn - entered
    if (fetch(played, 0)[DISPLAY] == WHITE).any():
        return [(6, 31, 16)]
    clue = fetch(played, 2 + 4 * entered)
    for x in pads(now):
        if clue[PADS_Y - 2, x + 3] == WHITE:
            return [(6, x + 3, PADS_Y + 3)]
    shown = clue[6:27:3, 21:42:3]
    if shown[0, 0] >= FIRST_BRIGHT:
        return [press(now, lambda tile: tile[0, 0] == shown[0, 0])]
    return [press(now, lambda tile: np.array_equal(tile == BLACK, shown == BLACK))]


def recall(turn, fetch):
    now = fetch(turn, -1)
    if now[13, 4] >= FIRST_BRIGHT:
        return walk(now)
    asked = now[9, 21]
    room = next(frame for past in range(turn) if (frame := fetch(past, -1))[13, 4] == asked)
    y = 54 if now[PADS_Y, 31] >= FIRST_BRIGHT else 3
    row = [room[y : y + 7, x : x + 7] for x in range(8, 58, 10)]
    return [press(now, lambda tile, symbol=symbol: np.array_equal(tile, symbol)) for symbol in row]


def walk(room):
    corners, middles = room[14:50:6, 5:59:6], room[17:50:6, 8:59:6]
    floor = {tuple(cell) for cell in np.argwhere(middles != room[13, 4]).tolist()}
    queue = deque([(tuple(np.argwhere(middles == WHITE)[0].tolist()), [])])
    while True:
        (y, x), path = queue.popleft()
        if corners[y, x] == WHITE:
            return path
        for key, cell in enumerate([(y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)], start=1):
            if cell in floor:
                floor.remove(cell)
                queue.append((cell, [*path, (key, 0, 0)]))
