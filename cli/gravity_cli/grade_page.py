"""The page of `gravity grade --html`: one file, with no scripts and nothing to fetch."""

import json
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from string import Template

from gravity_cli import common, grade_wording
from gravity_cli.grade_wording import Report
from gravity_cli.playing.telling import with_colour_names
from gravity_env import Game
from gravity_env.arena.examining import Examination
from gravity_env.arena.findings import Blunder
from gravity_env.pictures.look import INK, NIGHT
from gravity_env.pictures.scene import Box, Scene, Text
from gravity_env.pictures.svg import svg
from gravity_env.storage.files import writing

_COLOURS = {"played": "#ff7b8a", "better": "#6fe8a0", "both": INK}
_LABEL_SIZE = 11


def write_page(path: Path, game: Game, reports: Sequence[Report]) -> None:
    """Write the page to `path`: a section for each agent, after a table that compares them."""
    title = f"Mistakes in {game.title}"
    parts = [f"<h1>{escape(title)}</h1>", f'<p class="faint">{escape(repr(game))}</p>']
    if len(reports) > 1:
        columns, rows = grade_wording.comparison(reports)
        parts.append(_table("agents", columns, [list(map(escape, row)) for row in rows]))
    for report in reports:
        parts += _section(game, report)

    template = Template(Path(__file__).with_suffix(".html").read_text(encoding="utf-8"))
    agents = ", ".join(report.agent for report in reports)
    with writing(path) as file:
        file.write(template.substitute(title=escape(f"{agents}: {title}"), body="\n".join(parts)))


def _section(game: Game, report: Report) -> Iterator[str]:
    """Yield the HTML of one agent's section."""
    yield f"<h2>{escape(grade_wording.heading(report))}</h2>"
    yield f'<p class="verdict">{escape(_verdict(report))}</p>'

    sentences = grade_wording.caveats(game, report)
    sentences += [f"{name} was trained on other rules." for name in report.trained_with]
    sentences += common.reply_sentences(report.replies)
    if sentences:
        yield f"<p>{escape(' '.join(sentences))}</p>"

    if report.by_theme:
        yield f"<h3>{grade_wording.regret_name(report)} by theme</h3>"
        yield _themes(game, report)
        yield (
            '<p class="faint">A theme\'s decisions are those in which its mistake could be made. '
            f"{grade_wording.overlap(report)}</p>"
        )

    if report.blunders:
        yield "<h3>The worst decisions</h3>"
    for number, blunder in enumerate(report.blunders, 1):
        yield _blunder(game, number, blunder, report.estimate)


def _verdict(report: Report) -> str:
    """The sentences that open a section: the agent's regret, and its costliest themes."""
    qualifier = "an estimated " if report.estimate else ""
    if not isinstance(report, Examination):
        detail = f", and {report.regret.per_game:.1%} in a game"
    elif report.regret.interval:
        detail = f" (95% interval: {common.interval(report.regret.interval, '.2%')})"
    else:
        detail = ""
    verdict = (
        f"It gives away {qualifier}{report.regret.per_decision:.2%} in chances to win "
        f"at each decision{detail}."
    )

    worst = [name for name, regret in report.by_theme.items() if regret.mistakes][:2]
    if len(worst) == 2:
        return f"{verdict} Its costliest themes are “{worst[0]}” and “{worst[1]}”."
    if worst:
        return f"{verdict} Its one theme is “{worst[0]}”."
    return verdict


def _themes(game: Game, report: Report) -> str:
    rows = []
    for name, regret in report.by_theme.items():
        counts = f"Made in {regret.mistakes:,} of {regret.decisions:,} decisions."
        cell = (
            f"{escape(name)}<small>{escape(game.themes.get(name, ''))}</small>"
            f'<small class="narrow">{counts}</small>'
            f'<span class="bar" style="width: {regret.share:.1%}"></span>'
        )
        rows.append([cell, *grade_wording.theme_figures(regret)])
    return _table("themes", ["Theme", "Decisions", "Mistakes", "Per decision", "Share"], rows)


def _table(css_class: str, columns: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """An HTML table. The cells are not escaped here, since they are HTML already."""
    head = "".join(f"<th>{column}</th>" for column in columns)
    lines = []
    for name, *cells in rows:
        data_cells = "".join(f"<td>{cell}</td>" for cell in cells)
        lines.append(f'<tr><th scope="row">{name}</th>{data_cells}</tr>')
    body = "\n".join(lines)
    return (
        f'<div class="scrolls"><table class="{css_class}">'
        f"<thead><tr>{head}</tr></thead><tbody>\n{body}\n</tbody></table></div>"
    )


def _blunder(game: Game, number: int, blunder: Blunder, estimate: bool) -> str:
    """The HTML of one blunder: its position, the move played and the better one."""
    state = game.state_from_dict(blunder.position)
    if game.has_picture:
        scenes = {"wide": game.picture(state), "narrow": game.narrow_picture(state)}
        figure = "".join(
            f'<div class="{width}">{svg(_marked(scene, blunder))}</div>'
            for width, scene in scenes.items()
        )
    else:
        figure = f"<pre>{escape(with_colour_names(str(state), keep_width=True))}</pre>"

    themes = "".join(f'<span class="theme">{escape(theme)}</span>' for theme in blunder.themes)
    moves = "".join(
        f'<p><b class="{label}">{label.title()}, {blunder.action_values[action]:.1%}:</b> '
        f"{escape(with_colour_names(game.describe(state, action)).strip())}</p>"
        for label, action in (("played", blunder.action), ("better", blunder.best_action))
    )
    qualifier = "an estimated " if estimate else ""
    return (
        f"<article><header><h4>{number}. It gives away {qualifier}{blunder.regret:.1%}</h4>{themes}"
        f"</header><figure>{figure}</figure><div>{moves}"
        "<details><summary>The position, for <code>reset</code></summary>"
        f"<code>{escape(json.dumps(blunder.position))}</code></details></div></article>"
    )


def _marked(scene: Scene, blunder: Blunder) -> Scene:
    """The picture, with a labelled ring around each spot of the played move and the better one."""
    played = scene.spots.get(blunder.action, [])
    better = scene.spots.get(blunder.best_action, [])
    marked = scene.overlay()
    labels: list[Box | Text] = []
    for spot in dict.fromkeys([*played, *better]):
        if spot not in played:
            label = "better"
        elif spot in better:
            label = "both"
        else:
            label = "played"
        colour = _COLOURS[label]
        marked.add(spot._replace(fill=None, edge=colour, edge_width=3))

        # The label lies inside the ring, clear of any caption below the spot.
        x, y = spot.centre
        foot = (x, y + (spot.height - _LABEL_SIZE) / 2)
        width = 0.6 * _LABEL_SIZE * (len(label) + 1)
        labels += [
            Box(foot, width, _LABEL_SIZE + 3, 4, colour),
            Text(foot, label, _LABEL_SIZE, NIGHT),
        ]
    marked.add(*labels)
    return marked
