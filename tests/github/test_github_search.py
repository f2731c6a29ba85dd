"""A search says what it looked at."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghconv.domain.listings import SearchKind
from ghconv.github import GitHubError
from ghconv.github.queries import by_place, terms_in
from ghconv.practice.endpoints.search import fits_advanced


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


def numbers(team, query):
    found = team.use("github_search", kind="issues", query=query)
    return sorted(row.split()[0] for row in found.splitlines())


@pytest.fixture
def labelled(team, others):
    """Each of two repositories has an issue with the label a, one with b and one with c."""
    for repo in (team.repo, team.github.repos[others[0]]):
        for label in "abc":
            team.github.open(repo, "alice", f"About {label}{label}", labels=[label])


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("label:a OR label:b", ["acme/widgets#2", "acme/widgets#3"]),
        ("(label:a OR label:b) bb", ["acme/widgets#3"]),
        ("aa) OR (cc", ["acme/widgets#2", "acme/widgets#4"]),
        ('aa OR "cc', ["acme/widgets#2", "acme/widgets#4"]),
        ("aa NOT", ["acme/widgets#2"]),
        ("about NOT aa NOT label:b", ["acme/widgets#4"]),
        ("aa OR bb repo:acme/part-0", ["acme/part-0#2", "acme/part-0#3"]),
        ("(aa repo:acme/widgets) OR (bb repo:acme/part-0)", ["acme/part-0#3", "acme/widgets#2"]),
    ],
)
def test_operators_and_parentheses_work_and_stay_in_the_repository(team, labelled, query, found):
    assert numbers(team, query) == found


def test_the_command_puts_its_words_in_parentheses_for_the_advanced_engine(team):
    team.cli("search", "issues", "label:a OR label:b repo:acme/widgets")
    asked = team.github.log[-1].request.query
    assert asked["q"] == "(label:a OR label:b) repo:acme/widgets is:issue"
    assert asked["advanced_search"] == "true"


def test_an_engine_without_parentheses_is_asked_for_each_alternative(team, others):
    found = team.cli("search", "repos", "(part-1 OR part-2) org:acme", "--json").json
    assert [hit["repo"] for hit in found] == ["acme/part-1", "acme/part-2"]


@pytest.mark.parametrize(
    ("query", "remedy"),
    [("NOT (a OR b)", "Negate each term"), ("(" * 30 + "a", "Use fewer"), ("( OR )", "Give some words")],
)
def test_a_query_that_cannot_be_kept_in_its_place_is_refused_with_a_remedy(team, query, remedy):
    assert remedy in team.cli("search", "issues", query).err


@given(st.lists(st.sampled_from([*'()"\\- ', " OR ", " AND ", " NOT ", "a", "label:"]), max_size=12))
def test_no_words_find_anything_outside_the_repository(pieces):
    """Elsewhere there is an issue that has every word, and one that has none."""
    with suppress(GitHubError):  # It was refused, and nothing was searched.
        (search,) = by_place(SearchKind.ISSUES, " ".join([*terms_in("".join(pieces)), "repo:acme/widgets"]))
        assert not fits_advanced(search, lambda term: term != "repo:acme/widgets")
        assert not fits_advanced(search, lambda term: False)


def test_matches_that_others_crowded_out_are_not_said_to_be_absent(team):
    hidden = team.github.add_repo("acme/hidden", private=True, helper="write")
    team.github.repos = {"acme/hidden": hidden, "acme/widgets": team.repo}  # Its matches come first.
    for _ in range(100):
        team.github.open(hidden, "boss", "The build is secret")
    team.github.take_hooks()
    crowded = team.use("github_search", kind="issues", query="build org:acme")
    assert "Only the first 100 matches were looked at. To be sure, use repo:." in crowded
    assert crowded == team.use("github_search", kind="issues", query="nowhere org:acme")


def test_an_order_holds_for_every_alternative():
    assert by_place(SearchKind.ISSUES, "a OR b sort:updated repo:a/b") == ["(a OR b) sort:updated repo:a/b"]
