"""What the page is shown: of a game, of a hint, of the seats and of the saved games."""

from typing import Any

from gravity_cli.playing import telling
from gravity_cli.playing.catalogue import length_in_words
from gravity_cli.playing.evaluators import evaluator_for_mover, has_evaluator
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.open_games import OpenGame, OpenGames
from gravity_cli.playing.review import best_actions
from gravity_cli.playing.runs import labels
from gravity_cli.playing.saves import SavedGame
from gravity_cli.playing.session import Session, in_words
from gravity_cli.playing.telling import named
from gravity_env import Game, InputError
from gravity_env.agents.abilities import HoldsBeliefs
from gravity_env.pictures.look import NAMES
from gravity_env.pictures.scene import Box, Scene
from gravity_env.pictures.svg import svg
from gravity_env.storage.formats import LaterReleaseError


def game_view(menu: Menu, game: OpenGame, number: int | None, narrow: bool) -> dict[str, Any]:
    """All that the page needs to draw one frame of a game; by default, the latest."""
    history = game.history
    rules = history.game
    number = game.frame(number)
    state = history.frames[number].state
    scene = history.picture(number, narrow) if rules.has_picture else None
    spots = scene.spots if scene else {}
    live = game.session if number == len(history.frames) - 1 else None
    legal = [
        {"action": action, "words": named(words), "spots": list(map(_shape, spots.get(action, ())))}
        for action, words in in_words(state).items()
    ]
    return {
        "id": game.id,
        "version": game.version,
        "title": rules.title,
        "setup": menu.setup(rules),
        "seed": None if game.seed is None else str(game.seed),  # JavaScript would round a large one
        "rules": list(map(named, rules.rules_in_brief())),
        "names": game.names,
        "labels": labels(game.names),
        "colours": NAMES[: rules.num_players],
        "note": f"{game.note} {game.save_failure}".strip(),
        "frame": number,
        "frames": len(history.frames),
        "picture": scene and named(svg(scene)),
        "prompt": scene.prompt if scene else "",
        "spots": _spots(scene) if scene else [],
        "text": None if scene else named(str(state), keep_width=True),
        "position": state.to_dict(),
        "mover": state.current_player,
        "winner": state.winner,
        "result": telling.result(history, number),
        "legal": legal,
        "moves": legal if live and live.waits_for_person else [],
        **telling.story(history, game.names, number),
        "is_over": game.is_over,
        "in_play": game.session is not None,
        "is_listed": game.session is not None and not game.to_saved().is_untouched,
        "agent_is_due": bool(live and live.mover and not live.waits_for_person),
        "can_undo": game.can_undo_at(number),
        "evaluated_seats": game.evaluated_seats,
        "beliefs": _beliefs(live) if live else [],
    }


def _beliefs(session: Session) -> list[dict[str, Any]]:
    """For each agent that reads the table, the kind that it thinks likeliest for each rival."""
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
    state = game.history.frames[game.frame(number)].state
    evaluator = evaluator_for_mover(state, game.names)
    chances = evaluator.chances(state)
    return {
        "source": named(evaluator.caption(f"player_{state.current_player}")),
        "exact": evaluator.exact,
        "chances": chances,
        "best": best_actions(chances),
        "words": {action: named(words) for action, words in in_words(state).items()},
    }


def seats_view(menu: Menu, rules: Game) -> dict[str, Any]:
    offers = menu.offers(rules)
    short = labels([offer.name for offer in offers])
    return {
        "agents": [offer.name for offer in offers if offer.usable],
        "offers": [o._asdict() | {"label": label} for o, label in zip(offers, short, strict=True)],
        "seats": menu.usual_seats(rules),
        "colours": NAMES[: rules.num_players],
        "length": length_in_words(rules),
        "has_hints": has_evaluator(rules),
        "rated_by_sets": rules.keeps_score,
    }


def games_list(menu: Menu, games: OpenGames) -> list[dict[str, Any]]:
    """A row for each game, but for those that were only dealt. A damaged one has its problem."""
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
