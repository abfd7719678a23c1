"""The batch with `planes` beside Pgx's Connect Four. Run it on an idle Linux machine."""

import os

import peers
from measure import side_by_side
from speed import CORES, GAMES, SLOTS, our_batch, row

if __name__ == "__main__":
    os.sched_setaffinity(0, CORES[:1])
    ours = {game.title: our_batch(game, "planes") for game in GAMES}
    rates = side_by_side(ours | {"peer": peers.pgx_connect_four(SLOTS)}, 0.3, 9)
    print("| What | Ours, per second | Peer | Per second | Ratio |\n|---|--:|---|--:|--:|")
    for name in ours:
        row(f"Batch with `planes`, {name}", rates[name], "Pgx Connect Four", rates["peer"])
