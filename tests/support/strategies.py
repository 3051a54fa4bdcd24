"""Hypothesis strategies for hostile JSON."""

import copy

from hypothesis import strategies as st

from neurarch_bench.edits import ACTIONS
from neurarch_bench.layers import KINDS

_WORDS = sorted(
    {*KINDS, *ACTIONS, "actions", "components", "connections", "from", "to", "type", "id", "same"}
    | {key for kind in (*KINDS.values(), *ACTIONS.values()) for key in kind.fields}
)
_texts = st.sampled_from(_WORDS) | st.text(st.characters(), max_size=6)
_extremes = st.sampled_from([2**63 - 1, -(2**63) + 1, 2**31, 10**400, 1e308, "\ud800", "-1", "²"])
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-3, 9) | st.floats() | _texts | _extremes,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(_texts, inner, max_size=4),
    max_leaves=10,
)


def _places(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def graph_like(draw, originals):
    """One of `originals`, with a few values anywhere in it replaced."""
    value = copy.deepcopy(draw(st.sampled_from(originals)))
    for _ in range(draw(st.integers(1, 3))):
        places = list(_places(value))
        holder, key = places[draw(st.integers(0, len(places) - 1))]
        holder[key] = draw(json_values)
    return value


def actions_on(names):
    values = st.sampled_from(names) | json_values
    return st.one_of(
        st.fixed_dictionaries({"type": st.just(name), **dict.fromkeys(kind.fields, values)})
        for name, kind in ACTIONS.items()
    )
