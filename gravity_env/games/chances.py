"""Every seat's chance to win, as the searches pass it around."""

from gravity_env.engine.compiler import inlined

Chances = tuple[float, float, float, float]
NOTHING = (0.0, 0.0, 0.0, 0.0)


@inlined
def added(total: Chances, weight: float, more: Chances) -> Chances:
    a, b, c, d = total
    return a + weight * more[0], b + weight * more[1], c + weight * more[2], d + weight * more[3]
