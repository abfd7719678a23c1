import re
import resource
from itertools import product

import numpy as np
import pytest
from matplotlib.figure import Figure
from playwright.sync_api import sync_playwright

from gravity_training.benchmarking import wording
from gravity_training.benchmarking.latex import escaped, latex_table
from gravity_training.benchmarking.page import write_report
from gravity_training.benchmarking.report import Report
from gravity_training.benchmarking.results import CurvePoint, RunKey, RunResult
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


@pytest.mark.parametrize(
    ("scores", "words"),
    [
        ({"a": [0.4, 0.6]}, "a wins 50.0% of its games."),
        (
            {"a": [0.2], "b": [0.7]},
            "b leads, winning 70.0% of its games; a is next, with 20.0%. One",
        ),
        ({"a": [0.5, 0.6], "b": [0.3, 0.4]}, "The 2 seeds cannot settle that difference."),
        ({"a": [0.501, 0.501], "b": [0.5, 0.5]}, "The 2 seeds cannot settle that difference."),
        ({"a": [0.7, 0.71], "b": [0.1, 0.11]}, "The 2 seeds settle that difference."),
        ({"a": [None, None], "b": [None, None]}, "a and b are level"),
        ({"a": [0.5, None], "b": [0.4, 0.4]}, "1 run failed, and scored 0."),
        (
            {"c": [0.1, 0.11, 0.12], "a": [0.6, 0.65, 0.7], "b": [0.58, 0.62, 0.69]},
            "The 3 seeds settle every difference but between: a and b.",
        ),
        (
            {"top": [0.9, 0.91, 0.92]} | {name: [0.1, 0.2, 0.3] for name in "abcde"},
            "The 3 seeds settle its lead, and leave 10 of the 15 pairs unsettled.",
        ),
    ],
)
def test_the_verdict_says_who_leads_and_what_is_not_settled(scores, words):
    assert words in wording.verdict(report_of(scores))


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
    monkeypatch.setattr("gravity_training.benchmarking.page.figures", lambda _: [("f", "", figure)])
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
    assert wording.setting(report_of({"a": [0.5]}, {"three": DELTA}), "three") == (
        "Gravity Delta for 3 players. Trained against itself and random, and scored "
        "against greedy. An even share of the games is 33.3%, and perfect play wins 70.9%."
    )


def test_the_latex_table_has_the_scores_and_names_stay_text():
    table = latex_table(report_of({"low": [0.149, 0.151], "[a_b] & 5%": [0.59, 0.61]}))
    assert re.findall(r"(.*) \\\\\n", table) == [
        "Algorithm & miniature",
        r"{[}a\_b] \& 5\% & 60.0 (44.1--75.9)",
        "low & 15.0 (13.4--16.6)",
        "Perfect play & 76.9",
    ]
    assert escaped("\\input{x}\n\n$#^^M") == (
        r"\textbackslash{}input\{x\} \$\#\textasciicircum{}\textasciicircum{}M"
    )


def test_one_task_is_shown_once(tmp_path, monkeypatch):
    monkeypatch.setattr("gravity_training.benchmarking.page.figures", lambda _: ())
    report = report_of({"a": [0.5, 0.6], "b": [0.3, 0.4]})
    write_report(report, tmp_path)
    page = (tmp_path / "index.html").read_text()
    assert (page.count("<table>"), "All tasks" in page) == (1, False)
    assert "5,000 steps" in page
    assert (tmp_path / "summary.tex").read_text() == latex_table(report)


@pytest.mark.skipif(not BROWSER, reason="Chromium is not on PATH: the page is untested")
def test_every_number_is_in_view_on_a_phone(tmp_path, monkeypatch):
    from gravity_training.benchmarking.figures import figures

    monkeypatch.setattr(
        "gravity_training.benchmarking.page.figures", lambda report: [next(figures(report))]
    )
    scores = {"a_long_name_" * 6: [0.5, 0.6, 0.7], "b": [0.3, 0.4, None]}
    write_report(report_of(scores, {"miniature": None, "x" * 80: DELTA}), tmp_path)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=BROWSER).new_page(viewport=PHONE)
        page.goto((tmp_path / "index.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"] == 390
        cells = page.locator("td")
        edges = cells.evaluate_all("all => all.map(cell => cell.getBoundingClientRect().right)")
        assert len(edges) == 3 * 2 * 2
        assert 0 < min(edges) <= max(edges) <= 390
        assert cells.all_inner_texts()[0] == "60.0%"
        assert "leads" in page.inner_text("#verdict")
