from hypothesis import given, settings
from hypothesis import strategies as st

from gravity_env.engine.compiler import entry
from gravity_env.engine.randomness import below


@entry
def compiled_below(key, count):
    return below(key, count)


@settings(derandomize=True, deadline=None)
@given(key=st.integers(-(2**63), 2**63 - 1), count=st.integers(1, 2**38))
def test_a_draw_is_the_keys_fraction_of_any_count(key, count):
    assert compiled_below(key, count) == (key % 2**48) * count // 2**48
