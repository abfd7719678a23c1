"""How every bot keeps its equally good actions."""

from gravity_env.engine.compiler import inlined

TIE = 1e-9
WORST = -1e18


@inlined
def keep_best(actions: int, best: float, action: int, value: float) -> tuple[int, float]:
    """Update a bit set of the best actions so far, and their value, with one more action."""
    if value > best + TIE:
        return 1 << action, value
    if value >= best - TIE:
        return actions | 1 << action, best
    return actions, best
