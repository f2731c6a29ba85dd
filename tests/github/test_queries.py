"""A query is searched as it was meant, and stays in the places that it names."""

from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ghconv.domain.listings import SearchKind
from ghconv.github import GitHubError
from ghconv.github.queries import alternatives, by_place, terms_in
from ghconv.practice.endpoints.search import fits_advanced


def in_the_repository(query):
    """Adds a place to a query, as the agent's search does."""
    return by_place(SearchKind.ISSUES, " ".join([*terms_in(query), "repo:a/b"]))


@pytest.mark.parametrize(
    ("query", "search"),
    [
        pytest.param("label:a OR label:b", "(label:a OR label:b)", id="alternatives"),
        pytest.param("(label:a OR label:b) bb", "(label:a OR label:b) bb", id="parentheses"),
        pytest.param("aa) OR (cc", "(aa OR cc)", id="parentheses with no partner"),
        pytest.param('aa OR "cc', "(aa OR cc)", id="a quotation mark with no partner"),
        pytest.param("aa NOT", "aa", id="nothing to negate"),
        pytest.param("about NOT aa NOT label:b", "about NOT aa -label:b", id="negations"),
        pytest.param("a OR b sort:updated", "(a OR b) sort:updated", id="an order holds for all"),
    ],
)
def test_operators_and_parentheses_stay_in_the_repository(query, search):
    assert in_the_repository(query) == [f"{search} repo:a/b"]


@pytest.mark.parametrize(
    ("query", "searches"),
    [
        pytest.param("x repo:a/b repo:a/c", ["x repo:a/b", "x repo:a/c"], id="side by side"),
        pytest.param("x (repo:a/b OR repo:a/c)", ["x repo:a/b", "x repo:a/c"], id="in parentheses"),
        pytest.param("repo:a/b OR repo:a/c x", ["x repo:a/b", "x repo:a/c"], id="with a bare OR"),
        pytest.param("x OR y repo:a/b", ["(x OR y) repo:a/b"], id="one for all alternatives"),
        pytest.param("(x repo:a/b) OR (y repo:a/c)", ["x repo:a/b", "y repo:a/c"], id="each with its words"),
    ],
)
def test_each_place_gets_a_search_of_its_own(query, searches):
    assert by_place(SearchKind.ISSUES, query) == searches


def test_an_engine_without_parentheses_is_asked_for_each_alternative():
    assert alternatives("(a OR b) org:acme") == ["a org:acme", "b org:acme"]


@pytest.mark.parametrize(
    ("query", "remedy"),
    [("NOT (a OR b)", "Negate each term"), ("(" * 30 + "a", "Use fewer"), ("( OR )", "Give some words")],
)
def test_a_query_that_cannot_be_kept_in_its_place_is_refused_with_a_remedy(query, remedy):
    with pytest.raises(GitHubError, match=remedy):
        by_place(SearchKind.ISSUES, query)


@given(st.lists(st.sampled_from([*'()"\\- ', " OR ", " AND ", " NOT ", "a", "label:"]), max_size=12))
def test_no_words_find_anything_outside_the_repository(pieces):
    """Elsewhere there is an issue that has every word, and one that has none."""
    with suppress(GitHubError):  # It was refused, and nothing was searched.
        (search,) = in_the_repository("".join(pieces))
        assert not fits_advanced(search, lambda term: term != "repo:a/b")
        assert not fits_advanced(search, lambda term: False)


def test_githubs_advanced_engine_is_asked_for_issues(parts, api):
    api.search("issues", "label:a OR label:b repo:acme/widgets")
    asked = parts.github.log[-1].request.query
    assert asked["q"] == "(label:a OR label:b) repo:acme/widgets is:issue"
    assert asked["advanced_search"] == "true"


def test_the_results_of_all_alternatives_are_joined(parts, api):
    for number in range(3):
        parts.github.add_repo(f"acme/part-{number}")
    found = api.search("repositories", "(part-1 OR part-2) org:acme")
    assert [hit.repo for hit in found.items] == ["acme/part-1", "acme/part-2"]


def test_an_app_searches_each_owner_with_its_own_installation(parts, api):
    parts.become_an_app("acme", "umbrella")
    parts.github.open(parts.github.add_repo("umbrella/labs", private=True), "carol", "No build")
    found = api.search("issues", "build repo:acme/widgets repo:umbrella/labs")
    assert [hit.repo for hit in found.items] == ["acme/widgets", "umbrella/labs"]
