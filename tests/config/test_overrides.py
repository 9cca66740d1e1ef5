from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from opencda_marl.config import resolve
from opencda_marl.config.overrides import Override, read_choices
from opencda_marl.runs.request import Request
from opencda_marl.runs.sweep.jobs import plan

NUMBERS = st.integers(-(10**20), 10**20) | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(
    st.none() | st.booleans() | NUMBERS | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=5), inner, max_size=3)
    ),
    max_leaves=5,
)


@given(VALUES)
@example("null")
@example("No")
@example("1e3")
@example("//server/share")
@example("a: b # c")
@example(1e-05)
def test_a_value_reaches_an_environment_as_it_was_given(value):
    assert Override.of("env.kwargs.value", value).layer.get(("env", "kwargs", "value")) == value


@pytest.mark.parametrize(
    ("value", "text"),
    [(np.int64(3), "3"), (np.float32(0.5), "0.5"), (np.arange(2), "[0,1]"), (Path("a b"), '"a b"')],
)
def test_numpy_values_and_paths_are_taken(value, text):
    assert str(Override.of("key", value)) == f"key={text}"


def test_in_a_sweep_a_list_holds_values_and_a_tuple_is_one():
    overrides = {
        "MARL.dqn.hidden_dims": (8, 8),
        "description": ['a", b\\', "c"],
        "env.rate_vph": range(100, 300, 100),
    }
    jobs = plan("dqn", read_choices(overrides), 1, Request)
    configs = [job.request.config for job in jobs]
    assert [(c.description, c.env.rate_vph, c.MARL.dqn.hidden_dims) for c in configs] == [
        (text, rate, (8, 8)) for text in ('a", b\\', "c") for rate in (100, 200)
    ]


def test_a_dict_may_hold_dotted_keys_except_where_they_are_names():
    config = resolve("mappo", {"name": 123, "env": {"people.control": "signal", "v2x.loss": 0.1}})
    assert (config.name, config.env.people.control, config.env.v2x.loss) == ("123", "signal", 0.1)
    teams = {"v1.0": "red_*"}
    assert Override.of("env", {"teams": teams}).value == {"teams": teams}
