"""A game's controls, goal and rules in plain words."""

from collections.abc import Sequence

from vista_gym.games.drawn_rules.language import DOWN, FAR, GATE, LEFT, RIGHT, UP, WALKER, Rule
from vista_gym.games.drawn_rules.level import Level
from vista_gym.games.drawn_rules.picture import SHADE, Style
from vista_gym.games.rules import Puzzle

COLOURS = (
    "white", "silver", "grey", "dark grey", "charcoal", "black", "magenta", "pink",
    "red", "blue", "light blue", "yellow", "orange", "maroon", "green", "purple",
)  # fmt: skip
WAYS = {UP: "up", DOWN: "down", LEFT: "left", RIGHT: "right"}
CONTROLS = {
    "walk": "The walker is the {walker}. ACTION1 to ACTION4 move it one step up, down, left and right.",
    "select": "There are two walkers, each a {walker}. ACTION1 to ACTION4 move the one with the white centre one step "
    "up, down, left and right, and a click on the other selects it. Only the selected walker sets off rules.",
    "click": "The walker is the {walker}. A click on a tile in its row or column, with no wall between, walks it there "
    "step by step, until something stops it. Every step sets off rules.",
}
GOALS = {
    "match": "Every tile with coloured corners must hold a piece of that colour.",
    "cover": "Every tile with white corners must hold a piece, of any colour.",
    "align": "Every pointer in the border must have a piece of its colour somewhere in its row or column.",
    "dock": "Every wall with coloured strips must have a piece of that colour on a tile beside one of its strips.",
    "pen": "Every piece must be inside the white fence.",
    "clear": "No piece may be on the fenced tiles, each of which has a white dot.",
}
TRIGGERS = {
    "touch": "When the walker steps into a {piece}",
    "face": "When the walker steps towards a {piece}, from any distance with nothing between",
    "leave": "When the walker steps straight away from a {piece} that is next to it",
    "leave_line": "When the walker steps straight away from a {piece}, at any distance with nothing between",
    "near": "When the walker arrives next to a {piece}",
    "sight": "When the walker ends a step in the row or column of a {piece}, with nothing between",
    "step": "Whenever the walker takes a step and there is a {piece}",
    "count": "On every {nth} step of the walker, as the lamps at the top count them, if there is a {piece}",
    "link": "When a {target} moves, other than by falling, and there is a {piece}",
}
TURNS = {
    "same": "in the direction of {move}",
    "back": "against the direction of {move}",
    "left": "a quarter turn anticlockwise from the direction of {move}",
    "right": "a quarter turn clockwise from the direction of {move}",
    "flip_x": "in the direction of {move}, but with left and right exchanged",
    "flip_y": "in the direction of {move}, but with up and down exchanged",
}
MOTIONS = {
    "go": "that piece moves {distance} {way}",
    "swap": "the two change places",
    "hop": "that piece jumps over the walker to the tile behind it, if that is free",
    "orbit": "that piece swings to the tile on the walker's {turn} hand, if that is free",
    "split": "that piece is replaced by a copy on each free tile to its left and right, as the walker sees it",
    "spread": "a copy grows on the next tile beyond it, or beyond its line of copies, if that is free",
}
EFFECTS = {
    None: "",
    "fall": " After every step it falls {gravity} until it is blocked.",
    "merge": " Pushed into a {target}, the two become one {product}.",
    "transform": " Then every {target} becomes a {product}, and the other way round.",
    "toggle": " Then the {gate} gates that are shut open, and those that are open and empty shut.",
    "signal": " Then every {target} moves one tile {signal}.",
    "radiate": " Then the nearest piece on each of its four sides, with no wall or gate between, moves one tile {ray}.",
}
CONDITIONS = {
    "walker_on_shade": "the walker begins the step on a {shade} tile",
    "piece_on_shade": "the {piece} is on a {shade} tile",
    "beside": "the {piece} is next to a {other}",
    "heading": "the walker steps {other}",
}


def describe_levels[State](levels: Sequence[Puzzle[State]]) -> str:
    """A line each for the controls, the goal, steps and every rule, in the order that the levels teach them."""
    first = levels[0]
    assert isinstance(first, Level)
    rule_set, style = first.rule_set, first.style
    lines = [
        f"Controls: {CONTROLS[rule_set.controls].format(walker=_name(style, WALKER))}",
        f"Goal: {GOALS[rule_set.goal]} A walker is not a piece. A level is lost after {first.budget} actions.",
        "Steps: Pieces move only onto free tiles. After a piece that it meets has moved, the walker steps on if it "
        "can. A piece that could not move has no further effect.",
        *(f"From level {n} ({rule.kind}): {_sentences(style, rule)}" for n, rule in enumerate(rule_set.rules, 1)),
    ]
    return "\n".join(lines).replace(" a orange", " an orange")


def _sentences(style: Style, rule: Rule) -> str:
    text = f"{TRIGGERS[rule.trigger]}, {MOTIONS[rule.motion]}.{EFFECTS[rule.effect]}"
    other = ""
    if rule.unless:
        text += f" Exception: if {CONDITIONS[rule.unless.kind]}, the piece only blinks grey."
        other = WAYS[rule.unless.value] if rule.unless.kind == "heading" else _name(style, rule.unless.value)
    if rule.trigger in ("near", "sight"):
        way = "away from the walker" if rule.turn == "same" else "towards the walker"
    else:
        way = TURNS[rule.turn].format(move="that move" if rule.trigger == "link" else "the step")
    return text.format(
        piece=_name(style, rule.piece),
        target=_name(style, rule.target),
        product=_name(style, rule.product),
        other=other,
        nth="second" if rule.period == 2 else "third",
        distance={1: "one tile", 2: "up to two tiles", FAR: "as far as it can"}[rule.distance],
        way=way,
        turn=rule.turn,
        gravity=WAYS.get(rule.gravity),
        gate=COLOURS[style.looks[GATE].colour],
        signal=TURNS[rule.effect_turn].format(move="the step"),
        ray="away from it" if rule.effect_turn == "same" else "towards it",
        shade=COLOURS[SHADE],
    )


def _name(style: Style, code: int) -> str:
    return f"{COLOURS[style.looks[code].colour]} {style.looks[code].shape}" if code else ""
