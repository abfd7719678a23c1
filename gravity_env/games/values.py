"""How the bots, the searches and the solver add values up, and keep the equally good actions."""

from gravity_env.engine.compiler import inlined

TIE = 1e-9  # values that differ by no more than this are equally good
WORST = -1e18  # below any value, to start a search for the best

Chances = tuple[float, float, float, float]
"""Every seat's chance to win."""
ZERO_CHANCES = (0.0, 0.0, 0.0, 0.0)


@inlined
def keep_best(actions: int, best: float, action: int, value: float) -> tuple[int, float]:
    """Update a bit set of the best actions so far, and their value, with one more action."""
    if value > best + TIE:
        return 1 << action, value
    if value >= best - TIE:
        return actions | 1 << action, best
    return actions, best


@inlined
def add_weighted(total: Chances, weight: float, more: Chances) -> Chances:
    """`total + weight * more`, seat by seat."""
    return (
        total[0] + weight * more[0],
        total[1] + weight * more[1],
        total[2] + weight * more[2],
        total[3] + weight * more[3],
    )
