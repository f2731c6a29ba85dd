import pytest


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        (("prs", "build"), "acme/widgets#2\topen\tMend the build\n"),
        (("code", "read", "me"), "acme/widgets\tREADME.md\n"),
    ],
)
def test_each_hit_is_one_line(parts, cli, arguments, shown):
    parts.github.propose(parts.repo, "bob", "Mend the build", {})
    assert cli("search", *arguments).out == shown


@pytest.mark.parametrize("kind", ["repositories", "repos"])
def test_repositories_are_found(parts, cli, kind):
    assert [hit["repo"] for hit in cli("search", kind, "widg", "--json").json] == ["acme/widgets"]


def test_it_says_that_it_stops_at_the_limit(parts, cli):
    parts.github.open(parts.repo, "bob", "Slow build")
    cut = cli("search", "issues", "build", "--limit", 1, "--json")
    assert len(cut.json) == 1
    assert "truncated" in cut.err


def test_an_unknown_kind_is_a_usage_error(parts, cli):
    assert cli("search", "people", "x").code == 2


@pytest.mark.parametrize("query", ["brand_new", "read"], ids=["with no hit", "with one"])
def test_a_search_of_code_says_what_it_has_looked_at(parts, cli, query):
    assert "only default branches" in cli("search", "code", query).err


@pytest.mark.parametrize("kind", ["code", "issues"])
def test_a_search_that_timed_out_is_not_said_to_have_found_nothing(parts, cli, kind):
    parts.github.search_times_out = True
    said = cli("search", kind, "build").err
    assert "did not finish the search" in said
    assert "Nothing was found" not in said
