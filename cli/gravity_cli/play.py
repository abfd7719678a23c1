"""`gravity play`: serve the play page, or play in the terminal."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from gravity_cli import common


def play(
    agents: Annotated[
        list[str] | None,
        Argument(help="Your opponents. The page offers these as well as the shipped agents."),
    ] = None,
    game: common.GameOption = None,
    settings: common.SetOption = None,
    seat: Annotated[int, Option(help="Your seat, counted from 0.")] = 0,
    port: Annotated[
        int, Option(help="The page's port on 127.0.0.1. 0 picks any free port.")
    ] = 8765,
    browser: Annotated[bool, Option(help="Open the page in a browser.")] = True,
    terminal: Annotated[
        bool, Option("--terminal", help="Play in the terminal, with no page.")
    ] = False,
    watch: Annotated[
        bool, Option("--watch", help="With --terminal, give every seat to an agent.")
    ] = False,
    pace: Annotated[
        float,
        Option(min=0, max=60, help="With --terminal, the seconds to wait before an agent's move."),
    ] = 0.6,
    seed: Annotated[int | None, Option(help="With --terminal, the seed of the dice.")] = None,
    trust: common.TrustOption = False,
) -> None:
    """Play or watch a game, in a browser or the terminal."""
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

    # Load each agent now, to fail early. On the page, each may play a game of its own.
    for reference in references:
        own_rules = None if terminal else reference.trained_on()
        reference.load(own_rules or rules)

    seat = whole_number("--seat", seat, 0, rules.num_players - 1)
    runs_folder = None if terminal else Path("runs")
    menu = Menu(rules, references, seat, own_name(game), runs_folder)

    if terminal:
        from gravity_cli.playing.session import HUMAN, Session
        from gravity_cli.playing.terminal import play_in_terminal

        seats = menu.default_seats(rules)
        agent_seats = rules.num_players if watch else rules.num_players - 1
        if len(agents) > agent_seats:
            raise InputError(f"There are seats for {agent_seats} of the {len(agents)} agents.")
        if watch:
            rivals = agents or [name for name in seats if name != HUMAN]
            seats = (rivals * agent_seats)[:agent_seats]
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
