"""Observations, masks, throws and the yardsticks' moves are those of version 0.1.0, bit for bit.

The hashes were taken from that release. A change that alters one is a new environment version.
"""

import hashlib

import numpy as np
import pytest

import gravity_env

WIDEST = ["P1.2.3.4.5.P", "9.8.7.6.1.2.", ".3.1.2.1.4.1", "1.2.1.P.1.2.", "..1......1.."]
RULE_SETS = {
    "match": ("gaining_gravity", {}),
    "short": ("gaining_gravity", {"sets_to_win": 2, "max_turns": 12, "counterweight": 2}),
    "miniature": ("miniature", {}),
    "instant": ("instant", {"piece_weight": 3}),
    "publisher": ("publisher", {"sets_to_win": 1}),
    "two_pieces": ("two_pieces", {}),
    "widest": (
        "gaining_gravity",
        {"layout": WIDEST, "sideways": True, "split_dice": True, "counterweight": 30},
    ),
    "four": ("gravity_delta", {}),
    "three": ("gravity_delta", {"players": 3}),
    "crowded": ("gravity_delta", {"track_length": 5}),
    "capped": ("gravity_delta", {"players": 3, "track_length": 200, "max_rounds": 40}),
}
RELEASED = {  # board, features, random, greedy, lookahead
    "match": "304e5c69aded e7c43f63131c f13b45d2cb99 281f1b66784d d34cb66d2506",
    "short": "4633a0ca8c1d cd1866086d1f 00bdadd38902 8c40630ac1a7 c3f126b2410a",
    "miniature": "80a7a0854498 1c763cba3d93 d9d30752c1ce 1ac93ce533f7 80627840def6",
    "instant": "aad67153c684 848b6589ff15 0311a1ec79c9 66fc869bfd64 c38eff59258b",
    "publisher": "30c428869a52 1c17ac19c9a6 030ad3375073 1d8db13d9018 3f9b5ae0db5a",
    "two_pieces": "b1008b98645c 877e482f6215 07a6ba876028 cc148ed32026 15799aec243a",
    "widest": "7d3d0afd1653 24a86e9e7d01 023c0b82d2c0 ba4b54097e24 9507a69c32a9",
    "four": "624fd834cfdb 572d6ebf0566 74f21e3e5258 5bb4a40ca72c 3513e258b10d",
    "three": "69e26a9e02da 32c94f4cb0f7 0ae2e6ad27cd 1497af5dffc7 a1f5ee70ad2c",
    "crowded": "edfff4a02e0c 55349e559f09 cab03401cb07 8a53b283b3c4 9b48f16e4d4a",
    "capped": "0e49f09ee8f6 406d82411ad0 b1682c025f44 744b9c5bc54b f7f6c4bb37a2",
}


def digest(arrays):
    found = hashlib.sha256()
    for array in arrays:
        found.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return found.hexdigest()[:12]


def play(batch, steps):
    """Random legal play, from the one NumPy generator whose stream is frozen."""
    rng, step = np.random.RandomState(0), batch.reset()
    for _ in range(steps):
        noise = rng.random_sample(step.action_mask.shape) / 2
        step = batch.step((step.action_mask + noise).argmax(1))
        yield step


def seen(game, observation):
    """All that a batch shows, and now and then the view from every seat."""
    batch = game.batch(101, 7, observation=observation, keep_final=True)
    for number, step in enumerate(play(batch, 200)):
        yield from (*step, batch.final_observation, batch.lengths)
        for seat in range(game.num_players if number % 10 == 0 else 0):
            yield batch.states.observe(observation, [seat] * batch.num_envs)


def answered(game, bot, slots):
    """What the caller is shown between a bot's moves."""
    seats = [None] + [bot] * (game.num_players - 1)
    for step in play(game.batch(slots, 11, seats=seats, rotate=True), 60):
        yield from step


def hashes(name):
    game = gravity_env.load_game(RULE_SETS[name][0], **RULE_SETS[name][1])
    views = [seen(game, "board"), seen(game, "features")]
    bots = [answered(game, "random", 64), answered(game, "greedy", 64)]
    return " ".join(map(digest, [*views, *bots, answered(game, "lookahead", 4)]))


@pytest.mark.parametrize("name", RULE_SETS)
def test_a_seed_gives_the_released_observations_throws_and_moves(name):
    assert hashes(name) == RELEASED[name]
