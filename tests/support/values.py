"""Hypothesis strategies for YAML values."""

from hypothesis import strategies as st

_TRICKY = st.lists(
    st.sampled_from(
        [*"019.-+_:exob =<#'\"\\\t\n\r\x85\u2028\ufeff\U0001f600$&*!|>%@", "---", "...", "no", "null"]
    ),
    max_size=6,
).map("".join)
texts = st.text(max_size=12) | _TRICKY
json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**53), 2**53) | st.floats(-1e15, 1e15) | texts,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(texts, inner, max_size=4),
    max_leaves=12,
)
