"""Levels in plain Python, laid over a game's reference rules, as docs/levels.md defines them.

A node is that of the plain game with the key `level`. Before the draw it is `{"level": None}`.
"""

BITS = 2**64 - 1


def split_mix(seed, count):
    """The first outputs of SplitMix64."""
    for _ in range(count):
        bits = seed = (seed + 0x9E3779B97F4A7C15) & BITS
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 & BITS
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB & BITS
        yield bits ^ bits >> 31


def gaining_gravity_board(level):
    hashes = list(split_mix(level, 35))
    mark_of = dict(zip(sorted(hashes), "P" + 3 * "2" + 7 * "1", strict=False))
    marks = "".join(mark_of.get(each, ".") for each in hashes)
    return {"layout": [marks[start : start + 7] for start in range(0, 35, 7)]}


def gravity_delta_board(level):
    return {"track_length": 8 + level % 33}


class WithLevels:
    """The functions of a reference module, for options that have levels."""

    def __init__(self, plain, board):
        self.plain, self.board = plain, board

    def initial(self, options):
        return {"level": None}

    def kind(self, options, node):
        return "chance" if node["level"] is None else self._ask("kind", options, node)

    def chance_outcomes(self, options, node):
        if node["level"] is not None:
            return self._ask("chance_outcomes", options, node)
        first, count = options["start_level"], options["num_levels"]
        return [(first + place, 1 / count) for place in range(count)]

    def throw(self, options, node, outcome):
        if node["level"] is None:
            return self.plain.initial(options | self.board(outcome)) | {"level": outcome}
        return self._ask("throw", options, node, outcome) | {"level": node["level"]}

    def legal_actions(self, options, node):
        return self._ask("legal_actions", options, node)

    def apply(self, options, node, action):
        return self._ask("apply", options, node, action) | {"level": node["level"]}

    def position(self, node):
        return self.plain.position(node)

    def returns(self, options, node):
        if node["level"] is None:
            return self.plain.returns(options, {"winner": None})
        return self._ask("returns", options, node)

    def best_actions(self, options, node, *bot):
        return self._ask("best_actions", options, node, *bot)

    def _ask(self, function, options, node, *more):
        return getattr(self.plain, function)(options | self.board(node["level"]), node, *more)
