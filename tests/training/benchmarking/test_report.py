import re
import resource
import shutil
import subprocess
from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright
from scipy import stats

from gravity_training.benchmarking import tables, wording
from gravity_training.benchmarking.entries import SuiteEntry, SweepPoint
from gravity_training.benchmarking.figures import figures
from gravity_training.benchmarking.latex import escaped, latex_table
from gravity_training.benchmarking.page import write_report
from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.results import CurvePoint, RunKey, RunResult
from gravity_training.benchmarking.results_file import StoredEntry
from gravity_training.benchmarking.scoring import Scale
from gravity_training.benchmarking.suite import Suite
from tests.cli.test_page import BROWSER, PHONE

DELTA = {"game": "gravity_delta", "options": {"players": 3}, "opponents": {"self": 1, "random": 1}}


def report_of(scores, tasks=None):
    """Each algorithm has these scores, by seed, on every task. `None` is a failed run."""
    data = {"tasks": tasks or ["miniature"], "algorithms": dict.fromkeys(scores, "ppo")}
    data |= {"seeds": len(next(iter(scores.values()))), "budget": {"steps": 5000}}
    suite, results = Suite.parse(data, ""), {}
    for task, name, seed in product(suite.tasks, scores, suite.seeds):
        rate = scores[name][seed]
        end = CurvePoint(steps=5000, seconds=1, games=6000, win_rate=rate or 0)
        results[RunKey(task, name, seed)] = RunResult(
            curve=[end], error="!" if rate is None else None
        )
    return Report("mine", suite, results, dict.fromkeys(product(suite.tasks, scores), "features"))


def ablation(scores):
    """A report in which `mine` is the user's, `base` is its baseline, and `bot` does not learn."""
    report = report_of(scores)
    if "bot" in scores:
        report.suite.algorithms["bot"] = SuiteEntry(agent="greedy")
    report.entries = {name: StoredEntry(settings={}) for name in scores}
    report.entries["mine"] = StoredEntry(settings={}, baseline="base")
    report.own = ["mine"]
    return report


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ({"a": [0.4, 0.6]}, "a wins 50.0% of its games (95% interval 0.0% to 100.0%)."),
        (
            {"a": [0.2], "b": [0.7]},
            "The best learner is b, which wins 70.0% of its games. The next best is a, with "
            "20.0%. One seed cannot show whether the best and the next best differ.",
        ),
        ({"a": [0.5, 0.6], "b": [0.3, 0.4]}, "the next best is within the noise"),
        ({"a": [0.501, 0.501], "b": [0.5, 0.5]}, "the next best is within the noise"),
        ({"a": [0.7, 0.71], "b": [0.1, 0.11]}, "the next best is larger than the noise"),
        ({"a": [None, None], "b": [None, None]}, "a and b share the top place, with 0.0%."),
        ({"a": [0.5, None], "b": [0.4, 0.4]}, "1 run failed. A failed run counts as 0."),
    ],
)
def test_the_verdict_names_the_best_and_says_whether_the_seeds_settle_that(scores, words):
    assert words in " ".join(wording.verdict(report_of(scores)))


def test_the_verdict_leads_with_the_users_entry_and_names_an_agent_above_the_learners():
    scores = {"top": [0.7, 0.71], "base": [0.5, 0.51], "mine": [0.6, 0.61], "bot": [0.75, 0.76]}
    assert wording.verdict(ablation(scores)) == [
        "Your entry mine wins 60.5% of its games (95% interval 52.6% to 68.4%). That is place 2 "
        "of the 3 learners.",
        "Its baseline is base, with 50.5%. The difference between your entry and its baseline "
        "is larger than the noise of the seeds.",
        "The best learner is top, with 70.5%.",
        "The agent bot, which does not learn, has 75.5%, and no learner is above it.",
    ]


def test_an_entry_that_lacks_a_task_is_in_the_top_table_with_words_on_that():
    report = report_of({"a": [0.5], "b": [0.4]}, {"one": "miniature", "two": "miniature"})
    del report.results["two", "b", 0], report.observations["two", "b"]
    _, row = tables.scores(report).groups[""]
    assert [cell.text or cell.detail for cell in row.cells] == [
        *("b", "ran 1 of 2 tasks", "40.0%", "not run")
    ]
    assert row.cells[0].detail == "not run on two"
    report.own = ["b"]
    assert wording.verdict(report)[0].startswith("Your entry b ran 1 of the 2 tasks, so it has no")


def test_bold_marks_the_best_and_those_that_the_seeds_cannot_tell_from_it():
    report = report_of({"c": [0.1, 0.11, 0.12], "a": [0.6, 0.65, 0.7], "b": [0.58, 0.62, 0.69]})
    rows = tables.scores(report).groups[""]
    assert [row.cells[0].text for row in rows if row.cells[1].is_marked] == ["a", "b"]


def test_a_difference_has_welchs_interval():
    mine, base = [0.5, 0.58, 0.6], [0.3, 0.33, 0.47]
    (row,) = ablation({"mine": mine, "base": base}).differences
    expected = stats.ttest_ind(mine, base, equal_var=False).confidence_interval(0.96)
    assert (row["low"], row["high"]) == pytest.approx(expected)


def lines_of_curves(report):
    """By its name in the legend, the style of each line."""
    figure = next(figure for name, _, figure in figures(report) if name == "curves_by_steps")
    (legend,) = figure.legends
    return {
        text.get_text(): (line.get_color(), line.get_linestyle(), line.get_marker())
        for text, line in zip(legend.get_texts(), legend.get_lines(), strict=True)
    }


def test_a_figure_leads_with_the_users_entry_and_has_its_baseline_and_the_nearest_few():
    scores = {f"e{number}": [number / 25] for number in range(20)}
    report = ablation(scores | {"base": [0.9], "mine": [0.41]})
    assert list(lines_of_curves(report)) == ["mine", "base", "e10", "e11", "Perfect play"]
    report.show = ["e3"]
    assert list(lines_of_curves(report)) == ["mine", "e3", "Perfect play"]


def test_no_figure_repeats_a_style_nor_a_colour_unless_it_is_asked_for_more_than_ten():
    report = report_of({f"e{number}": [number / 50] for number in range(40)})
    lines = lines_of_curves(report)
    assert list(lines)[:-1] == [f"e{number}" for number in range(39, 29, -1)]
    assert len({colour for colour, *_ in lines.values()}) == len(lines)
    report.show = list(report.kinds)
    assert len(set(lines_of_curves(report).values())) == 41


def test_the_curve_of_a_self_play_task_shows_the_measure_that_is_scored():
    report = report_of({"a": [0.5]}, {"t": {"game": "miniature", "measure": "exploitability"}})
    gaps = {0: 0.4, 2000: None, 3000: 0.05, 5000: 0.01}
    curve = [CurvePoint(steps=n, seconds=1, games=9, win_rate=0.5, gap=gaps[n]) for n in gaps]
    report.results["t", "a", 0] = RunResult(curve=curve)
    (panel,) = next(figures(report))[2].axes
    assert panel.get_ylabel().startswith("Exploitability")
    (line,) = panel.get_lines()
    assert line.get_xydata() == pytest.approx(np.array([[0, 0.4], [3000, 0.05], [5000, 0.01]]))


def test_two_seeds_are_never_certain():
    report = report_of({"a": [0.6, 0.6], "b": [0.3, 0.4]})
    ends = [end for row in report.improvement for end in (row["low"], row["high"])]
    assert ends == pytest.approx([0.025**0.5, 1, 0, 1 - 0.025**0.5])  # the binomial's, for 2 of 2
    assert [(row["low"], row["high"]) for row in report.ranking()] == [(None, None), (0, 1)]


def normalised_report(wins, tracks):
    """By algorithm and task, the wins in 1,800 games of every seed. 1,350 of them score 100."""
    tasks = {name: {"game": "miniature", "track": track} for name, track in tracks.items()}
    report = report_of({name: [0] * 5 for name in wins}, tasks)
    for key in report.results:
        rate = wins[key.algorithm][key.task] / 1800
        end = CurvePoint(steps=5000, seconds=1, games=1800, win_rate=rate)
        report.results[key] = RunResult(curve=[end])
    report.scales = dict.fromkeys(tracks, Scale(floor=0.25, ceiling=0.75))
    return report


def test_a_few_wins_settle_nothing_near_a_score_of_100():
    wins = {"a": {"t": 1351}, "b": {"t": 1345}, "c": {"t": 1300}}
    report = normalised_report(wins, {"t": "one"})
    assert not report.is_ahead("a", "b", "t")
    assert report.is_ahead("a", "c", "t")


def test_every_task_counts_in_its_track_and_every_track_equally():
    tracks = {"t": "one", "u": "one", "v": "one", "w": "two", "x": None}
    report = normalised_report({"a": {"t": 1350, "u": 1350, "v": 540, "w": 900, "x": 720}}, tracks)
    scores = [report.ranking(track=name)[0]["normalised"] for name in ("one", "two", None)]
    assert scores == pytest.approx([70, 50, (70 + 50 + 30) / 3])


def test_a_failed_run_scores_0_on_any_scale():
    report = report_of({"a": [None]}, {"t": {"game": "miniature", "track": "one"}})
    report.scales = {"t": Scale(floor=0.25, ceiling=0.75)}
    assert report.runs[0]["normalised"] == report.ranking()[0]["normalised"] == 0


def test_a_full_disk_under_a_figure_is_named(tmp_path, monkeypatch):
    """The limit on a file's size stands in for the disk. The PNG fits, and the PDF does not."""
    figure = Figure((0.5, 0.5))
    figure.subplots().plot(np.random.default_rng(0).random(20_000), marker=".")
    monkeypatch.setattr(
        "gravity_training.benchmarking.page.figures", lambda *_, **__: [("f", "", figure)]
    )
    report = report_of({"a": [0.5]})
    write_report(report, tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"File too large.*f\.pdf"):
            write_report(report, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)


def test_a_task_is_told_with_its_game_and_opponents():
    assert tables.facts(report_of({"a": [0.5]}, {"three": DELTA}), "three") == {
        "Game": "Gravity Delta for 3 players",
        "Training": "Against itself and random",
        "Test": "Against greedy",
        "Scale": "An even share of the games is 33.3%. Perfect play wins 70.9%",
    }


def test_the_protocol_is_named_if_the_suite_has_one():
    report = report_of({"a": [0.5]})
    assert wording.subject(report) == "1 task in Gaining Gravity."
    report.suite = report.suite.model_copy(update={"protocol": 2})
    assert "1 task in Gaining Gravity, under protocol 2." in latex_table(report)


def test_rules_are_told_in_words():
    task = {"game": "gaining_gravity", "options": {"sets_to_win": 1, "num_levels": 8}}
    task["test_options"] = {"num_levels": 1000, "start_level": 5000}
    facts = tables.facts(report_of({"a": [0.5]}, {"t": task}), "t")
    assert facts["Game"] == (
        "Gaining Gravity for 2 players, with single sets and 8 levels (numbers 0 to 7)"
    )
    assert facts["Test"] == "Against greedy, with 1,000 levels (numbers 5,000 to 5,999)"


def test_the_latex_table_has_the_scores_and_names_stay_text():
    table = latex_table(report_of({"low": [0.15], "[a_b] & 5%": [0.6]}))
    assert re.findall(r"(.*) \\\\\n", table) == [
        "Entry & miniature",
        r"{[}a\_b] \& 5\% & 60.0",
        "low & 15.0",
        "Perfect play & 76.9",
    ]
    assert escaped("\\input{x}\n\n$#^^M") == (
        r"\textbackslash{}input\{x\} \$\#\textasciicircum{}\textasciicircum{}M"
    )
    assert escaped("TD(λ) --é 中") == r"TD($\lambda$) -{}-é (U+4E2D)"


def test_a_negative_bound_in_latex_has_a_minus_sign_and_no_dash_beside_it():
    report = report_of({"a": [0.238, 0.24, 0.242]}, {"t": {"game": "miniature", "track": "one"}})
    report.scales = {"t": Scale(floor=0.25, ceiling=0.75)}
    assert r"$-$2.0\\[-2pt]{\scriptsize [$-$3.1, $-$0.9]}" in latex_table(report)


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="pdflatex is not on PATH")
def test_the_latex_of_a_large_report_with_odd_names_compiles_and_fits_the_page(tmp_path):
    names = ["*x", "[y]", "λ=1 中 Łé", "W" * 80, "a.b:" * 20, "\\end{table}%", *"abcdefghijklmn"]
    tasks = {f"a_long_name_of_task_{number}": "miniature" for number in range(6)}
    table = latex_table(report_of({name: [0.1, 0.5, 1] for name in names}, tasks))
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(f"{start}\n{table}\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    log = subprocess.check_output(command, cwd=tmp_path, errors="replace")
    assert "Overfull" not in log
    assert "too large" not in log


def test_one_task_is_shown_once(tmp_path, monkeypatch):
    monkeypatch.setattr("gravity_training.benchmarking.page.figures", lambda *_, **__: ())
    report = report_of({"a": [0.5, 0.6], "b": [0.3, 0.4]})
    write_report(report, tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert (page.count("<table"), "All tasks" in page) == (1, False)
    assert "5,000 steps" in page
    assert (tmp_path / "summary.tex").read_text() == latex_table(report)


@pytest.mark.skipif(not BROWSER, reason="Chromium is not on PATH: the page is untested")
def test_every_number_and_every_panel_is_in_view_on_a_phone(tmp_path, monkeypatch):
    monkeypatch.setattr(
        "gravity_training.benchmarking.page.figures",
        lambda *given, **named: [next(figures(*given, **named))],
    )
    scores = {"a_long_name_" * 6: [0.5, 0.6, 0.7], "b": [0.3, 0.4, None]}
    report = report_of(scores, {"miniature": None, "x" * 80: DELTA})
    for name, size in zip(scores, (1, 2), strict=True):
        values = {"network.trunk": [128] * size, "hyperparameters.learning_rate.start": 0.001}
        report.entries[name] = StoredEntry(settings={}, swept=SweepPoint(entry="e", values=values))
    write_report(report, tmp_path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(viewport=PHONE)
        page.goto((tmp_path / "index.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"] == 390
        parts = page.locator("td, img")
        edges = parts.evaluate_all("all => all.map(part => part.getBoundingClientRect().right)")
        assert len(edges) == 2 * 2 + 2 * 3 + 2 * 2 * 2 + 1  # the sweep, the scores, each task
        assert 0 < min(edges) <= max(edges) <= 390
        assert page.locator("td.number").all_inner_texts()[0].startswith("60.0%")
        assert "The best learner" in page.inner_text("#verdict")
        # The two panels stand one above the other, so that neither is shrunk.
        assert page.locator("img").evaluate("image => image.naturalHeight > image.naturalWidth")
