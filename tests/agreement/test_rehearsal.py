"""`rehearse --base` fails exactly where `diff` names an error that an API server can see."""

import pytest

from agreement.table import REJECTED, TABLE

# The others, such as a claim that is pruned, are losses: the server carries them out.
SEEN_BY_A_SERVER = ("immutable-field", "no-namespace")
# The other rounds change no object.
ROWS = [row for row in TABLE if row.paste == "objects" and not row.not_rehearsed]


@pytest.fixture(scope="module", params=[12, 13], ids=["1.12", "1.13"])
def bench(request, new_bench):
    bench = new_bench()
    bench.begin(ROWS, request.param)
    return bench


@pytest.fixture(scope="module")
def all_at_once(bench):
    bench.write(ROWS)
    return bench.json("diff").expect(1), bench.json("rehearse", "--base=HEAD").expect(1)


def errors(outcome):
    return [finding for finding in outcome.findings if finding["severity"] == "error"]


def foreseen(diff, row):
    found = [finding for finding in errors(diff) if finding["rule"] in SEEN_BY_A_SERVER]
    # That finding is one for all such objects, and names them in its text.
    named = {
        f"{body['kind']}/{body['metadata']['name']}"
        for body in row.after.inlined
        for finding in found
        if finding["rule"] == "no-namespace" and f"/{body['metadata']['name']}:" in finding["message"]
    }
    return named | names(filter(row.owns, found))


def names(findings):
    return {"{kind}/{name}".format_map(finding["object"]) for finding in findings}


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name)
def test_the_server_refuses_what_diff_foresees(all_at_once, row):
    diff, rehearsal = all_at_once
    refused = names(filter(row.owns, errors(rehearsal)))

    assert refused == foreseen(diff, row), rehearsal.text
    assert bool(refused) == (row.not_pasted == REJECTED)


@pytest.mark.parametrize("row", [row for row in ROWS if row.after.deployed], ids=lambda row: row.name)
def test_what_is_handed_over_is_kept(all_at_once, row):
    _, rehearsal = all_at_once
    (finding,) = filter(row.owns, rehearsal.of("handover"))
    kept = names([finding]) | set(finding.get("detail", "").replace("/default/", "/").split())

    assert kept == {f"{body['kind']}/{body['metadata']['name']}" for body in row.before.objects}


def test_it_refuses_nothing_else(all_at_once):
    _, rehearsal = all_at_once

    assert [finding for finding in errors(rehearsal) if not any(row.owns(finding) for row in ROWS)] == []


def test_it_passes_without_those_rows(bench):
    bench.write([row for row in ROWS if row.not_pasted != REJECTED])

    bench.json("rehearse", "--base=HEAD").expect(0)
