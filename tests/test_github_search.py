"""A search says what it looked at."""

import pytest


@pytest.fixture
def others(team):
    names = [f"acme/part-{number}" for number in range(6)]
    for name in names:
        team.github.open(team.github.add_repo(name), "alice", "The build is slow")
    team.configure(allowed_repos=["acme/*"])
    return names


@pytest.mark.parametrize(
    ("query", "first"),
    [("brand_new", "Nothing was found on the default branch."), ("read", "acme/widgets: README.md")],
)
def test_code_search_says_that_it_did_not_see_the_pull_request(team, query, first):
    pull = team.github.propose(team.repo, "bob", "Change", {"a.py": "brand_new = 1\n"})
    assert team.use("github_search", thread=pull, kind="code", query=query).splitlines() == [
        first,
        "[Only the default branch of acme/widgets was searched, as GitHub last indexed it, without very "
        "large files. What this pull request adds or changes is not searched: use grep for that.]",
    ]
    assert "only default branches" in team.cli("search", "code", query).err


@pytest.mark.parametrize("kind", ["code", "issues"])
def test_a_search_that_timed_out_is_not_said_to_have_found_nothing(team, kind):
    team.github.search_times_out = True
    for said in (team.use("github_search", kind=kind, query="build"), team.cli("search", kind, "build").err):
        assert ("did not finish the search" in said, "Nothing was found" in said) == (True, False)


@pytest.mark.parametrize(
    "query",
    [
        "build repo:acme/widgets repo:acme/part-0",
        "build (repo:acme/widgets OR repo:acme/part-0)",
        "repo:acme/widgets OR repo:acme/part-0 build",
    ],
)
def test_several_repositories_mean_any_of_them(team, others, query):
    found = team.use("github_search", kind="issues", query=query)
    assert [row.split()[0] for row in found.splitlines()] == ["acme/widgets#1", "acme/part-0#1"]


def test_the_command_searches_each_owner_with_its_own_installation(team):
    team.become_an_app("acme", "umbrella")
    team.github.open(team.github.add_repo("umbrella/labs", private=True), "carol", "No build")
    found = team.cli("search", "issues", "build repo:acme/widgets repo:umbrella/labs", "--json").json
    assert [hit["repo"] for hit in found] == ["acme/widgets", "umbrella/labs"]


def test_places_that_were_not_searched_are_named(team, others):
    query = " ".join(["build", *(f"repo:{name}" for name in others)])
    *rows, note = team.use("github_search", kind="issues", query=query).splitlines()
    assert (len(rows), "Not searched, as there are too many places: acme/part-5." in note) == (5, True)
