"""The results of release 0.1: which of them still hold, and where its runs lie in a folder."""

import json
from typing import Any

from gravity_env import InputError
from gravity_env.registry import is_reference
from gravity_env.schema import Schema, as_weights, canonical
from gravity_training.benchmarking.entries import OPPONENT_KEYS, shareable
from gravity_training.benchmarking.job import FixedAgentJob, RunJob
from gravity_training.benchmarking.results import Name, StoredRun
from gravity_training.benchmarking.scoring import Scoring
from gravity_training.config import zoo
from gravity_training.config.algorithms import ALGORITHMS
from gravity_training.config.schema import SELF, Config
from gravity_training.networks import is_policy_name
from gravity_training.run import inputs

# Its league took a snapshot before the first update, and then after each `snapshot_every` steps.
LEAGUE_IN_0_1 = {"size": 4, "snapshot_every": 200_000, "focus": 1.0}
_WITHOUT_A_LEAGUE = ("td", "alphazero")  # they play their current network

OTHER_OPPONENTS = "the entry chose other opponents than the task's"
NO_SELF_PLAY = "they only ever played their untrained network, which is no self-play"
DOUBTFUL_SELF_PLAY = "they may only have played their untrained network, which is no self-play"


class _Version1(Schema):
    """A results.json of version 1. An entry is its settings, with `code` and `searches` added."""

    version: Any = 1
    terms: dict[Name, dict[str, Any]] = {}
    scales: dict[Name, Any] = {}
    entries: dict[Name, dict[str, Any]] = {}
    runs: list[StoredRun] = []


def results_from_version_1(contents: dict[str, Any]) -> dict[str, Any]:
    """Set each entry's settings apart, and leave out runs that missed their task's opponents."""
    old = _Version1.parse(contents, "In its version 1")
    reasons: dict[tuple[str, str], str] = {}
    for run in old.runs:
        if run.task not in old.terms or run.algorithm not in old.entries:
            continue  # the reader refuses it
        if reason := _why_left_out(run, old.entries[run.algorithm], old.terms[run.task]):
            reasons[run.task, run.algorithm] = reason
    runs = [run for run in old.runs if (run.task, run.algorithm) not in reasons]

    entries = {}
    for name, entry in old.entries.items():
        marks = {key: entry[key] for key in ("code", "searches") if key in entry}
        settings = {key: entry[key] for key in entry if key not in (*marks, *OPPONENT_KEYS)}
        terms = [old.terms.get(run.task, {}) for run in runs if run.algorithm == name]
        if _may_have_league(entry) and any(SELF in one.get("opponents", {}) for one in terms):
            settings["league"] = _league_of(entry)  # today's default is another
        entries[name] = {"settings": shareable(settings)} | marks
    left_out = [
        {"task": task, "algorithm": name, "reason": reason}
        for (task, name), reason in reasons.items()
    ]
    return contents | {"entries": entries, "runs": runs, "left_out": left_out}


def _why_left_out(run: StoredRun, entry: dict[str, Any], terms: dict[str, Any]) -> str | None:
    opponents = terms.get("opponents", {})
    if entry.get("curriculum") or as_weights(entry.get("opponents") or opponents) != opponents:
        return OTHER_OPPONENTS
    if SELF not in opponents or not _may_have_league(entry) or run.result.error:
        return None
    every = _league_of(entry)["snapshot_every"]
    steps = [point.steps for point in run.result.curve]
    # A snapshot was taken between updates, so one was if an update began at `every` or later.
    if any(one >= every for one in steps[:-1]) or any(one >= 2 * every for one in steps):
        return None
    # None did if the budget ended by then. But an algorithm of the user's may have had no league.
    budget, _, unit = str(terms.get("budget")).partition(" ")
    ended_before = unit == "steps" and int(budget.replace(",", "")) <= every
    name = str(entry.get("algorithm"))
    is_own = is_reference(name) and not name.startswith(("stable_baselines3", "sb3_contrib"))
    return NO_SELF_PLAY if ended_before and not is_own else DOUBTFUL_SELF_PLAY


def _may_have_league(entry: dict[str, Any]) -> bool:
    return "agent" not in entry and canonical(entry.get("algorithm")) not in _WITHOUT_A_LEAGUE


def _league_of(entry: dict[str, Any]) -> dict[str, Any]:
    return LEAGUE_IN_0_1 | dict(entry.get("league") or {})


def fingerprints_in_0_1(job: RunJob) -> list[str]:
    """The fingerprints that release 0.1 may have given this job, unless it ran it otherwise.

    They were digests of the keys that were written, so they are found again only for a suite that
    is written as it was then.
    """
    config = job.config
    if not isinstance(job, FixedAgentJob) and _ran_otherwise_in_0_1(config):
        return []
    fingerprints = []
    for spelling in _spellings_in_0_1(config):
        facts = [spelling, None, job.budget.model_dump(), job.curve_settings.model_dump(), job.code]
        if job.scoring != Scoring():
            facts.append(job.scoring.model_dump())
        text = json.dumps(facts, sort_keys=True).encode()
        fingerprint = inputs.digest(b"".join([text, *job.files.values()]))
        if isinstance(job, FixedAgentJob):
            fingerprint = inputs.digest(f"fixed {fingerprint}".encode())
        fingerprints.append(fingerprint)
    return fingerprints


def _spellings_in_0_1(config: Config) -> list[dict[str, Any]]:
    """The keys that were written, with and without each default that is filled in otherwise now."""
    written = config.model_dump(mode="json", exclude_unset=True)
    spellings = [written | {"game": config.load_game().id}]
    if _has_the_usual_network(config):
        spellings += [{key: one[key] for key in one if key != "network"} for one in spellings]
    usual_normaliser = {zoo.NORMALIZE: {"gamma": 0.99}}
    if usual_normaliser in config.wrappers:
        wrappers = [zoo.NORMALIZE if one == usual_normaliser else one for one in config.wrappers]
        spellings += [one | {"wrappers": wrappers} for one in spellings]
    if config.algorithm in ("ppo", "maskable_ppo"):  # an entry of the RL Zoo had this written out
        settings = {"normalize_advantage": True} | written.get("hyperparameters", {})
        spellings += [one | {"hyperparameters": settings} for one in spellings]
    return spellings


def _ran_otherwise_in_0_1(config: Config) -> bool:
    """Whether the same settings meant another run then."""
    has_league = config.algorithm not in _WITHOUT_A_LEAGUE
    if has_league and SELF in config.opponents and not ALGORITHMS[config.algorithm].generator:
        return config.league.snapshot_every is None  # its default was another
    if config.algorithm in ("a2c", "dqn") and is_policy_name(config.network.kind):
        return True  # it played without the mask
    return config.algorithm == "dqn" and bool(config.wrappers)  # it stored normalised rewards


def _has_the_usual_network(config: Config) -> bool:
    settings = {key: value for key, value in config.resolved().items() if key != "network"}
    try:
        return Config.parse(settings, "Without its network").network == config.network
    except InputError:
        return False
