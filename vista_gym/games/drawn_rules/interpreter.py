"""Plays the rules: a board and a direction give the next board. The game and the solver both use it."""

from collections.abc import Sequence
from typing import NamedTuple

from vista_gym.games.drawn_rules.language import (
    CELLS,
    DIRECTIONS,
    EMPTY,
    FAR,
    FIRST_PIECE,
    GATE,
    TURNS,
    WALKER,
    WALL,
    Board,
    Rule,
    Terrain,
)


class Frame(NamedTuple):
    """One moment of an animation."""

    board: Board
    lit: tuple[int, ...] = ()
    """The tiles that light up, in the colour of the code `light`. They show what acts on what."""
    light: int = EMPTY
    stopped: int = 0
    """The cell of a piece that an exception holds back."""
    lean: int = 0
    """The direction in which the walker nudges what blocks it."""
    won: bool = False
    stuck: bool = False
    """Whether the level is known to be lost until it is restarted."""


class Interpreter:
    """The rules on one level's terrain. A piece that has no rule is a plain obstacle."""

    def __init__(self, rules: Sequence[Rule], terrain: Terrain) -> None:
        self.rules, self.terrain = tuple(rules), terrain
        self.contact = {rule.piece: rule for rule in rules if rule.trigger in ("touch", "face")}
        self.facing = {rule.piece for rule in rules if rule.trigger == "face"}
        self.reactions = [rule for rule in rules if rule.trigger not in ("touch", "face", "link")]
        self.links = [rule for rule in rules if rule.trigger == "link"]
        self.falling = [rule for rule in rules if rule.effect == "fall"]
        self.period = max((rule.period for rule in rules), default=0)
        self._only_contact = not (self.reactions or self.falling)

    def step(self, board: Board, direction: int, frames: list[Frame] | None = None) -> Board:
        """The board after the walker tries to take one step. The animation is added to `frames`, if that is given."""
        origin = board.index(WALKER)
        ahead = met = origin + direction
        if self.facing:
            while not board[met]:
                met += direction
            if board[met] not in self.facing:
                met = ahead
        rule = self.contact.get(board[met])
        if rule is None:
            if board[ahead]:
                if frames is not None:
                    frames.append(Frame(board, lean=direction))
                return board
            if self._only_contact and frames is None:  # Most steps of a search are plain, so they skip `_Step`.
                cells = bytearray(board)
                cells[origin], cells[ahead] = EMPTY, WALKER
                return bytes(cells)
        return _Step(self, board, origin, direction, frames).play(rule, met)

    def can_hold(self, rule: Rule) -> bool:
        """Whether a rule has an exception that might hold on this terrain, among these pieces."""
        if rule.unless is None or rule.minds_shade:
            return bool(rule.unless and self.terrain.shade)
        return rule.unless.kind == "heading" or any(other.piece == rule.unless.value for other in self.rules)

    def is_held(self, rule: Rule, board: Board | bytearray, cell: int, walker: int) -> bool:
        """Whether an exception that does not depend on the step's direction holds for the piece at `cell`."""
        if (unless := rule.unless) is None or unless.kind == "heading":
            return False
        if unless.kind == "beside":
            return unless.value in [board[cell + way] for way in DIRECTIONS]
        return (cell if unless.kind == "piece_on_shade" else walker) in self.terrain.shade

    def settle(self, board: Board) -> Board:
        """The board once every piece that falls has fallen."""
        step = _Step(self, board, 0, 0, None)
        step.fall()
        return bytes(step.cells)


class _Step:
    """The working copy of the board during one step."""

    __slots__ = ("cells", "direction", "frames", "game", "moved", "origin")

    def __init__(self, game: Interpreter, board: Board, origin: int, direction: int, frames: list[Frame] | None):
        self.game, self.origin, self.direction, self.frames = game, origin, direction, frames
        self.cells = bytearray(board)
        self.moved: dict[int, int] = {}
        """The direction in which each sort of piece first moved."""

    def play(self, contact: Rule | None, met: int) -> Board:
        """The order is: the piece that is met, the walker, that piece's effect, other pieces, links and falling."""
        game, cells, origin, direction = self.game, self.cells, self.origin, self.direction
        landed = 0
        if contact:
            if met != origin + direction:
                self.show(range(origin + direction, met + direction, direction), contact.piece)
            if not self.is_stopped(contact, met):
                landed = self.move(contact, met, direction)
                if self.frames is not None and not landed:
                    self.show_obstacle(contact, met)
        if cells[origin] == WALKER and not cells[origin + direction]:
            cells[origin], cells[origin + direction] = EMPTY, WALKER
        elif not landed:
            if self.frames is not None:
                self.frames.append(Frame(bytes(cells), lean=direction))
            return bytes(cells)
        if self.frames is not None:
            self.show()
        if contact and contact.effect and landed:
            self.affect(contact, landed)
        if cells[origin] != WALKER:
            if game.period:
                cells[CELLS] = (cells[CELLS] + 1) % game.period
            for rule in game.reactions:
                self.react(rule)
        for rule in game.links:
            if rule.target in self.moved:
                self.move_all(rule, self.moved[rule.target])
        if game.falling:
            self.fall()
        return bytes(cells)

    def react(self, rule: Rule) -> None:
        """Fire a rule whose trigger is the walker's step."""
        cells, trigger = self.cells, rule.trigger
        if trigger == "step" or trigger == "count":
            if trigger == "step" or not cells[CELLS]:
                self.move_all(rule, self.direction)
            return
        leaving = trigger == "leave" or trigger == "leave_line"
        start = self.origin if leaving else cells.index(WALKER)
        for way in (-self.direction,) if leaving else DIRECTIONS:
            cell = start + way
            if trigger == "sight" or trigger == "leave_line":
                while not cells[cell]:
                    cell += way
            if cells[cell] == rule.piece:
                if self.frames is not None:
                    self.show(range(start + way, cell + way, way), rule.piece)
                if not self.is_stopped(rule, cell):
                    self.move(rule, cell, -way if leaving else way)

    def move_all(self, rule: Rule, direction: int) -> None:
        way = TURNS[rule.turn][direction]
        for cell in self.find(rule.piece, way):
            if not (rule.unless and self.is_stopped(rule, cell)):
                self.go(cell, way, rule.distance)

    def is_stopped(self, rule: Rule, cell: int) -> bool:
        """Whether the rule's exception holds for the piece at `cell`."""
        if (unless := rule.unless) is None:
            return False
        if unless.kind == "heading":
            stopped = self.direction == unless.value
        else:
            stopped = self.game.is_held(rule, self.cells, cell, self.origin)
        if stopped and self.frames is not None:
            self.frames.append(Frame(bytes(self.cells), stopped=cell))
        return stopped

    def move(self, rule: Rule, cell: int, direction: int) -> int:
        """Make a rule's motion. Returns the cell where the piece lands, or 0 if it is blocked."""
        cells, piece, way = self.cells, rule.piece, TURNS[rule.turn][direction]
        match rule.motion:
            case "go":
                if rule.effect == "merge" and cells[cell + way] == rule.target:
                    self.show((cell, cell + way), piece)
                    cells[cell], cells[cell + way] = EMPTY, rule.product
                    return cell + way
                return self.go(cell, way, rule.distance)
            case "swap":
                cells[self.origin], cells[cell] = piece, WALKER
                self.moved.setdefault(piece, -way)
                return self.origin
            case "hop" | "orbit":
                way = -way if rule.motion == "hop" else way
                if cells[self.origin + way]:
                    return 0
                cells[cell], cells[self.origin + way] = EMPTY, piece
                self.moved.setdefault(piece, way)
                return self.origin + way
            case "split":
                left = TURNS["left"][way]
                sides = [side for side in (cell + left, cell - left) if not cells[side]]
                for side in sides:
                    cells[cell], cells[side] = EMPTY, piece
                return sides[0] if sides else 0
            case "spread":
                while cells[cell] == piece:
                    cell += way
                if cells[cell]:
                    return 0
                cells[cell] = piece
                return cell

    def show_obstacle(self, rule: Rule, cell: int) -> None:
        """Light the tile that a blocked piece would have landed on, so that its rule shows even when it fails."""
        way = TURNS[rule.turn][self.direction]
        landings = {"go": cell + way, "hop": self.origin - way, "orbit": self.origin + way}
        if rule.motion in landings:
            self.show((landings[rule.motion],), rule.piece)

    def affect(self, rule: Rule, source: int) -> None:
        """Apply the effect of the piece that has just landed at `source`."""
        cells = self.cells
        match rule.effect:
            case "toggle":
                self.show((source, *self.game.terrain.gates), rule.piece)
                for gate in self.game.terrain.gates:
                    if cells[gate] in (EMPTY, GATE):
                        cells[gate] = GATE - cells[gate]
            case "transform":
                changing = self.find(rule.target, 1) + self.find(rule.product, 1)
                self.show((source, *changing), rule.piece)
                for cell in changing:
                    cells[cell] = rule.target + rule.product - cells[cell]
            case "signal":
                way = TURNS[rule.effect_turn][self.direction]
                targets = self.find(rule.target, way)
                self.show((source, *targets), rule.piece)
                for cell in targets:
                    self.go(cell, way, 1)
            case "radiate":
                rays = {way: self.ray(source, way) for way in DIRECTIONS}
                self.show([cell for ray in rays.values() for cell in ray], rule.piece)
                for way, ray in rays.items():
                    if ray and cells[ray[-1]] >= FIRST_PIECE:
                        self.go(ray[-1], TURNS[rule.effect_turn][way], 1)

    def ray(self, cell: int, way: int) -> list[int]:
        """The tiles from `cell` to the first piece, or to just before a wall or gate. A ray passes over walkers."""
        ray: list[int] = []
        while self.cells[cell := cell + way] not in (WALL, GATE):
            ray.append(cell)
            if self.cells[cell] >= FIRST_PIECE:
                break
        return ray

    def fall(self) -> None:
        for rule in self.game.falling:
            for cell in self.find(rule.piece, rule.gravity):
                self.go(cell, rule.gravity, FAR)

    def go(self, start: int, way: int, distance: int) -> int:
        """Move a piece until it has gone `distance` or is blocked. Returns its new cell, or 0 if it could not move."""
        cells, cell = self.cells, start
        piece = cells[start]
        while distance and not cells[cell + way]:
            cells[cell], cells[cell + way] = EMPTY, piece
            cell, distance = cell + way, distance - 1
            if self.frames is not None:
                self.show()
        if cell == start:
            return 0
        self.moved.setdefault(piece, way)
        return cell

    def find(self, piece: int, way: int) -> list[int]:
        """The cells of one sort of piece. Those furthest along `way` come first, to make room for the rest."""
        first, last = self.cells.find(piece), self.cells.rfind(piece)
        if first == last:
            return [first] if first >= 0 else []
        found = [cell for cell in range(first, last + 1) if self.cells[cell] == piece]
        return found[::-1] if way > 0 else found

    def show(self, lit: Sequence[int] = (), light: int = EMPTY) -> None:
        if self.frames is not None:
            frame = Frame(bytes(self.cells), tuple(lit), light)
            if self.frames[-1:] != [frame]:
                self.frames.append(frame)
