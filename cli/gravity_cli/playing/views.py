"""The JSON that the page draws from: a game, a hint, the choice of seats and the saved games."""

from typing import Any

from gravity_cli.playing import telling
from gravity_cli.playing.catalogue import length_in_words
from gravity_cli.playing.evaluators import evaluator_for_mover, has_evaluator
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.open_games import OpenGame, OpenGames
from gravity_cli.playing.review import best_actions
from gravity_cli.playing.runs import labels
from gravity_cli.playing.saves import SavedGame
from gravity_cli.playing.session import Session, describe_actions
from gravity_cli.playing.telling import with_colour_names
from gravity_env import Game, InputError
from gravity_env.agents.abilities import HoldsBeliefs
from gravity_env.pictures.look import NAMES
from gravity_env.pictures.scene import Box, Scene
from gravity_env.pictures.svg import svg
from gravity_env.storage.formats import LaterReleaseError


def game_view(menu: Menu, game: OpenGame, number: int | None, narrow: bool) -> dict[str, Any]:
    """All that the page needs to draw frame `number` of a game, or its latest frame for None.

    `narrow` asks for the picture's layout for a phone.
    """
    history = game.history
    rules = history.game
    number = game.frame(number)
    state = history.frames[number].state
    scene = history.picture(number, narrow) if rules.has_picture else None
    spots = scene.spots if scene else {}
    is_latest = number == len(history.frames) - 1
    live_session = game.session if is_latest else None  # moves are made only in the latest frame
    legal = [
        {
            "action": action,
            "words": with_colour_names(words),
            "spots": list(map(_shape, spots.get(action, ()))),
        }
        for action, words in describe_actions(state).items()
    ]
    return {
        "id": game.id,
        "version": game.version,
        "title": rules.title,
        "setup": menu.setup(rules),
        "seed": None if game.seed is None else str(game.seed),  # JavaScript would round a large one
        "rules": list(map(with_colour_names, rules.rules_in_brief())),
        "names": game.names,
        "labels": labels(game.names),
        "colours": NAMES[: rules.num_players],
        "note": f"{game.note} {game.save_failure}".strip(),
        "frame": number,
        "frames": len(history.frames),
        "picture": scene and with_colour_names(svg(scene)),
        "prompt": scene.prompt if scene else "",
        "spots": _spots(scene) if scene else [],
        "text": None if scene else with_colour_names(str(state), keep_width=True),
        "position": state.to_dict(),
        "mover": state.current_player,
        "winner": state.winner,
        "result": telling.result(history, number),
        "legal": legal,
        "moves": legal if live_session and live_session.waits_for_person else [],
        **telling.story(history, game.names, number),
        "is_over": game.is_over,
        "in_play": game.session is not None,
        "is_listed": game.session is not None and not game.to_saved().is_untouched,
        "agent_is_due": bool(
            live_session and live_session.mover and not live_session.waits_for_person
        ),
        "can_undo": game.can_undo_at(number),
        "evaluated_seats": game.evaluated_seats,
        "beliefs": _beliefs(live_session) if live_session else [],
    }


def _beliefs(session: Session) -> list[dict[str, Any]]:
    """For each agent that models its rivals, the kind of player that it takes each rival for."""
    rows = []
    for seat, agent in enumerate(session.seats):
        if not isinstance(agent, HoldsBeliefs):
            continue
        rivals = []
        for rival, chances in agent.beliefs(session.memory(seat), seat).items():
            kind = max(chances, key=chances.__getitem__)
            rivals.append({"seat": rival, "kind": kind, "chance": chances[kind]})
        rows.append({"seat": seat, "rivals": rivals})
    return rows


def _shape(spot: Box) -> list[Any]:
    return [spot.centre, spot.width, spot.height, spot.rounding]


def _spots(scene: Scene) -> list[dict[str, Any]]:
    """Each place that can be clicked, with its name and the prompt that follows a click on it."""
    spots = dict.fromkeys(spot for of_action in scene.spots.values() for spot in of_action)
    return [
        {
            "shape": _shape(spot),
            "label": scene.labels.get(spot, f"Place {number}"),
            "prompt": scene.prompts.get(spot),
        }
        for number, spot in enumerate(spots, 1)
    ]


def hint_view(game: OpenGame, number: int | None) -> dict[str, Any]:
    """The mover's chance to win after each legal action in frame `number`, and the best ones."""
    state = game.history.frames[game.frame(number)].state
    evaluator = evaluator_for_mover(state, game.names)
    chances = evaluator.chances(state)
    return {
        "source": with_colour_names(evaluator.caption(f"player_{state.current_player}")),
        "exact": evaluator.exact,
        "chances": chances,
        "best": best_actions(chances),
        "words": {
            action: with_colour_names(words) for action, words in describe_actions(state).items()
        },
    }


def seats_view(menu: Menu, rules: Game) -> dict[str, Any]:
    """The players on offer for `rules`, and what the form for a new game says of those rules."""
    offers = menu.offers(rules)
    short_names = labels([offer.name for offer in offers])
    return {
        "agents": [offer.name for offer in offers if offer.usable],
        "offers": [
            offer._asdict() | {"label": label}
            for offer, label in zip(offers, short_names, strict=True)
        ],
        "seats": menu.default_seats(rules),
        "colours": NAMES[: rules.num_players],
        "length": length_in_words(rules),
        "has_hints": has_evaluator(rules),
        "rated_by_sets": rules.keeps_score,
    }


def games_list(menu: Menu, games: OpenGames) -> list[dict[str, Any]]:
    """A row for each game, except those that a person never began. A bad file's row says why."""
    rows = []
    for listed in games.newest_first():
        row = {"id": listed.id, "written": listed.written}
        if listed.saved is None:
            result = "Too new" if isinstance(listed.problem, LaterReleaseError) else "Damaged"
            rows.append(row | {"result": result, "problem": str(listed.problem)})
        elif not listed.saved.is_untouched:
            rows.append(row | _summary(menu, listed.saved))
    return rows


def _summary(menu: Menu, saved: SavedGame) -> dict[str, Any]:
    try:
        rules = saved.rules()
        words = f"{rules.title}, {menu.setup(rules)['words']}"
    except InputError:  # opening it says why
        words = saved.game
    return {
        "rules": words,
        "players": telling.player_labels(saved.seats, labels(saved.seats), "you"),
        "actions": saved.actions,
        "winner": saved.winner,
        "result": telling.outcome(saved.winner, saved.finished),
    }
