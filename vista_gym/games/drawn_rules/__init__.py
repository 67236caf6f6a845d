"""gen-rules: the seed draws the controls, the goal and four to six rules, each of which belongs to one look of piece.

Controls: the arrow keys for one walker; the arrow keys and a click that selects one of two; or clicks alone.
Later levels: a new rule each, then new combinations of them. Exceptions to earlier rules come to light on the way.
Lost by: the action budget. A position can also be a dead end, which only RESET leaves. Version 2 (v1) shows it.
Baseline: the fewest actions, plus an allowance for trying each new thing once.

`language` defines the rules, `kinds` draws them and `interpreter` plays them. `generator` makes the levels, with
`solver` and `goals`. `picture` draws a `level`, `dead_ends` says how far a board is from a win,
and `words` describes the game.
"""
