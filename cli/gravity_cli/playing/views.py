"""What the page is shown: of a game, of a hint, of the seats and of the saved games."""

from typing import Any

from gravity_cli.playing import telling
from gravity_cli.playing.catalogue import length_in_words
from gravity_cli.playing.games import Held, Shelf
from gravity_cli.playing.judges import has_judge, judge_of_mover
from gravity_cli.playing.menu import Menu
from gravity_cli.playing.runs import labels
from gravity_cli.playing.session import in_words
from gravity_cli.playing.telling import named
from gravity_env import Game, InputError
from gravity_env.pictures.look import NAMES
from gravity_env.pictures.svg import svg


def game_view(menu: Menu, held: Held, number: int | None, narrow: bool) -> dict[str, Any]:
    history, number = held.history, held.frame(number)
    game, state = history.game, history.frames[number].state
    scene = history.picture(number, narrow) if game.has_picture else None
    spots = scene.spots if scene else {}
    live = held.session if number == len(history.frames) - 1 else None
    legal = [
        {"action": action, "words": named(words), "spots": [s[:4] for s in spots.get(action, ())]}
        for action, words in in_words(state).items()
    ]
    return {
        "id": held.id,
        "version": held.version,
        "title": game.title,
        "setup": menu.setup(game),
        "seed": held.session and str(held.session.seed),  # JavaScript would round a large one
        "rules": list(map(named, game.rules_in_brief())),
        "names": held.names,
        "labels": labels(held.names),
        "colours": NAMES[: game.num_players],
        "note": f"{held.note} {held.warning}".strip(),
        "frame": number,
        "frames": len(history.frames),
        "picture": scene and named(svg(scene)),
        "prompt": scene.prompt if scene else "",
        "text": None if scene else named(str(state), keep_width=True),
        "position": state.to_dict(),
        "mover": state.current_player,
        "winner": state.winner,
        "result": telling.result(history, number),
        "legal": legal,
        "moves": legal if live and live.waits_for_person else [],
        **telling.story(history, held.names, number),
        "is_over": history.state.current_player is None,
        "in_play": held.session is not None,
        "agent_is_due": bool(live and live.mover and not live.waits_for_person),
        "can_undo": bool(held.session and held.session.undo_frame is not None),
    }


def hint_view(held: Held, number: int | None, even: bool) -> dict[str, Any]:
    state = held.history.frames[held.frame(number)].state
    judge = judge_of_mover(state, held.names, even)
    return {
        "source": named(judge.claim(f"player_{state.current_player}")),
        "exact": judge.exact,
        "chances": judge.chances(state),
        "words": {action: named(words) for action, words in in_words(state).items()},
    }


def seats_view(menu: Menu, game: Game) -> dict[str, Any]:
    offers = menu.offers(game)
    short = labels([offer.name for offer in offers])
    return {
        "agents": [offer.name for offer in offers if offer.usable],
        "offers": [o._asdict() | {"label": label} for o, label in zip(offers, short, strict=True)],
        "seats": menu.usual_seats(game),
        "colours": NAMES[: game.num_players],
        "length": length_in_words(game),
        "has_hints": has_judge(game),
    }


def saved_games(menu: Menu, shelf: Shelf) -> list[dict[str, Any]]:
    rows = []
    for name, written, save in shelf.latest():
        if save.is_untouched:
            continue
        try:
            rules = f"{save.rules().title}, {menu.setup(save.rules())['words']}"
        except InputError:  # opening it says why
            rules = save.game
        row = {"id": name, "written": written, "rules": rules, "players": labels(save.seats)}
        result = telling.outcome(save.winner, save.finished)
        rows.append(row | {"actions": save.actions, "winner": save.winner, "result": result})
    return rows
