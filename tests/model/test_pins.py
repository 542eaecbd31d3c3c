import pytest
from hypothesis import given
from hypothesis import strategies as st

from talosmith.model.charts import ChartRef
from talosmith.model.errors import InputError
from talosmith.model.pins import parse_pins

gaps = st.text(" \t", max_size=3)


@given(
    st.from_regex(r"v?[0-9]{1,3}\.[0-9]{1,3}\.[0-9]{1,3}(-rc\.[0-9])?", fullmatch=True),
    st.lists(gaps, min_size=6, max_size=6),
    st.sampled_from(["", '"', "'"]),
    st.sampled_from(["", "\ufeff", "---\n", "# 設定\n\n"]),
    st.sampled_from(["\n", "\r\n"]),
)
def test_a_pin_is_read_however_it_is_spaced(version, gap, quote, opening, newline):
    text = (
        f"{opening}#{gap[0]}renovate:{gap[1]}datasource=helm {gap[2]}depName=app\n"
        f"#{gap[3]}version:{gap[4]}{quote}{version}{quote}{gap[5]}\na: 1"
    )

    (pin,) = parse_pins(text.replace("\n", newline), "")

    assert (pin.name, pin.version, pin.line) == ("app", version, opening.count("\n") + 2)


@given(
    st.lists(
        st.sampled_from(["# renovate: datasource=a depName=b", "# version: 1", "---", "a: 1"]) | st.text()
    )
)
def test_any_text_gives_pins_or_an_error_with_a_line(lines):
    text = "\n".join(lines)
    try:
        assert all("version:" in text.split("\n")[pin.line - 1] for pin in parse_pins(text, ""))
    except InputError as error:
        assert 1 <= error.line <= text.count("\n") + 1


@pytest.mark.parametrize(
    ("fields", "repository"),
    [
        ("datasource=helm depName=app registryUrl=https://example.com/charts/", "https://example.com/charts"),
        ("datasource=docker depName=example.com/charts/app", "oci://example.com/charts"),
        ("datasource=docker depName=charts/app registryUrl=https://example.com", "oci://example.com/charts"),
        ("datasource=docker depName=x packageName=account/app", "oci://registry-1.docker.io/account"),
    ],
)
def test_a_pin_names_a_chart(fields, repository):
    (pin,) = parse_pins(f"# renovate: {fields}\n# version: 1.0.0\n", "")

    assert ChartRef.from_pin(pin) == ChartRef(repository, "app", "1.0.0")
