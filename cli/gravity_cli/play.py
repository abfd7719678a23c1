"""`gravity play`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gravity_cli import common


def play(
    agents: Annotated[
        list[str] | None,
        Argument(help="Your opponents, which the page offers beside the shipped agents."),
    ] = None,
    game: common.GameOption = None,
    settings: common.SetOption = None,
    seat: Annotated[int, Option(help="Your seat, counted from 0.")] = 0,
    port: Annotated[int, Option(help="On 127.0.0.1. With 0, any that is free.")] = 8765,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    terminal: Annotated[bool, Option("--terminal", help="Play here, with no page.")] = False,
    watch: Annotated[
        bool, Option("--watch", help="In the terminal: let the agents fill every seat.")
    ] = False,
    pace: Annotated[
        float, Option(min=0, max=60, help="In the terminal: seconds before an agent's move.")
    ] = 0.6,
    seed: Annotated[int | None, Option(help="In the terminal: fixes the dice.")] = None,
    trust: common.TrustOption = False,
) -> None:
    """Play against agents, or watch them, in a browser or here."""
    from gravity_cli.playing.menu import Menu
    from gravity_env import InputError
    from gravity_env.agents.registry import resolve
    from gravity_env.errors import whole_number
    from gravity_env.games import game_names
    from gravity_env.games.variants import own_name

    agents = agents or []
    if not terminal and (watch or seed is not None):
        raise InputError("--watch and --seed go with --terminal. The page has its own settings.")
    game_name = game
    if not (game or any(resolve(agent, trust).trained_on() for agent in agents)):
        game_name = game_names()[0]
    references, rules = common.agents_and_game(agents, game_name, settings, trust)
    for reference in references:  # on the page, each may be for a game of its own
        reference.load((not terminal and reference.trained_on()) or rules)
    seat = whole_number("--seat", seat, 0, rules.num_players - 1)
    menu = Menu(rules, references, seat, own_name(game), None if terminal else Path("runs"))

    if terminal:
        from gravity_cli.playing.session import HUMAN, Session
        from gravity_cli.playing.terminal import play_in_terminal

        seats = menu.usual_seats(rules)
        if len(agents) > (room := rules.num_players - (not watch)):
            raise InputError(f"There are seats for {room} of the {len(agents)} agents.")
        if watch:
            rivals = agents or [name for name in seats if name != HUMAN]
            seats = (rivals * room)[:room]
        play_in_terminal(Session(rules, menu.agents(rules, seats), seed), pace)
        return

    import webbrowser

    from gravity_cli.playing.server import ADDRESS, listen

    server = listen(menu, port)
    address = f"http://{ADDRESS}:{server.effective_port}/"
    print(f"Play at {address} (Ctrl-C stops the server)", flush=True)
    if browser:
        webbrowser.open(address)
    with suppress(KeyboardInterrupt):
        server.run()
