"""What a mistake in a YAML file or a setting is told."""

import re

import pytest

from gravity_env import InputError
from gravity_env.errors import did_you_mean
from gravity_env.schema import Schema
from gravity_env.storage.documents import parse_yaml

KEYS = ["game", "league", "seed", "total_timesteps", "num_envs", "track_length", "learning_starts"]


class Search(Schema):
    depth: int = 1
    size: int = 1


class Learning(Schema):
    gamma: float = 0.9
    search: Search = Search()


class League(Schema):
    size: int = 4


class Run(Schema):
    game: str = "pig"
    learning: Learning = Learning()
    league: League = League()
    options: dict = {}

    @classmethod
    def sections(cls, data):
        return super().sections(data) | ({"options": Search} if data.get("game") == "go" else {})


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("sed", "seed"),
        ("gmae", "game"),
        ("Seed", "seed"),
        ("n_envs", "num_envs"),
        ("n_timesteps", "total_timesteps"),
        ("track", "track_length"),
        ("gamma", None),
        ("n_steps", None),
        ("train_freq", None),
        ("policy", None),
        ("", None),
    ],
)
def test_a_guess_is_made_only_when_it_is_close(typed, meant):
    assert did_you_mean(typed, KEYS) == (f" Did you mean {meant!r}?" if meant else "")


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ({"gamma": 1}, "the key 'gamma' belongs under 'learning'."),
        ({"depth": 1}, "the key 'depth' belongs under 'learning.search'."),
        ({"size": 1}, "the key 'size' belongs under 'learning.search' or under 'league'."),
        ({"league": {"gamma": 1}}, "the key 'gamma' belongs under 'learning', not under 'league'."),
        ({"league": {"game": 1}}, "the key 'game' belongs at the top level, not under 'league'."),
        ({"game": "go", "depth": 1}, "belongs under 'learning.search' or under 'options'."),
        ({"league": {"sise": 1}}, "league: Unknown key 'sise'. Did you mean 'size'?"),
        ({7: 1}, "Unknown key 7. Choose from: game,"),
    ],
)
def test_a_key_of_another_section_is_sent_there(data, message):
    with pytest.raises(InputError, match=rf"^run\.yaml: .*{re.escape(message)}"):
        Run.parse(data, "run.yaml")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("line", "place"),
    [
        ("seed:\xa01", "column 6 holds U+00A0, no-break space"),
        ("seed\u202f: 1", "column 5 holds U+202F, narrow no-break space"),
        ("\xa0\xa0seed: 1", "column 1 holds U+00A0"),
        ("options: {goal:\xa09}", "column 16 holds U+00A0"),
        ("\u200bseed: 1", "column 1 holds U+200B, zero width space"),
    ],
)
def test_a_space_that_yaml_does_not_know_is_named(line, place, encoding):
    with pytest.raises(InputError, match=re.escape(f"run.yaml, line 2: {place}")):
        parse_yaml(f"game: pig\n{line}\nthreads: 1\n".encode(encoding), "run.yaml")


def test_such_a_space_may_stand_in_a_value_or_a_comment():
    text = "# note:\xa0this\nout: my\xa0run\nname: 'a, b:\xa0c'"
    assert parse_yaml(text, "") == {"out": "my\xa0run", "name": "a, b:\xa0c"}
