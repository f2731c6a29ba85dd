"""The agent's search of GitHub stays in its places, and says what it has looked at."""

import pytest

from ghconv.practice.loopback import Response


@pytest.fixture
def others(parts):
    names = [f"acme/part-{number}" for number in range(6)]
    for name in names:
        parts.github.open(parts.github.add_repo(name), "alice", "The build is slow")
    parts.configure(allowed_repos=["acme/*"])
    return names


@pytest.mark.parametrize(
    ("query", "first"),
    [("brand_new", "Nothing was found on the default branch."), ("read", "acme/widgets: README.md")],
)
def test_code_search_says_that_it_did_not_see_the_pull_request(parts, query, first):
    pull = parts.github.propose(parts.repo, "bob", "Change", {"a.py": "brand_new = 1\n"})
    assert parts.use("github_search", thread=pull, kind="code", query=query).splitlines() == [
        first,
        "[Only the default branch of acme/widgets was searched, as GitHub last indexed it, without very "
        "large files. What this pull request adds or changes is not searched: use grep for that.]",
    ]


@pytest.mark.parametrize("kind", ["code", "issues"])
def test_a_search_that_timed_out_is_not_said_to_have_found_nothing(parts, kind):
    parts.github.search_times_out = True
    said = parts.use("github_search", kind=kind, query="build")
    assert "did not finish the search" in said
    assert "Nothing was found" not in said


@pytest.mark.parametrize(
    ("query", "found"),
    [
        pytest.param("build repo:acme/widgets repo:acme/part-0", ["widgets#1", "part-0#1"], id="any of two"),
        pytest.param("slow) OR (fails", ["widgets#1"], id="operators stay in the repository"),
        pytest.param("slow OR fails repo:acme/part-0", ["part-0#1"], id="or in the one that is named"),
    ],
)
def test_a_search_finds_only_what_is_in_its_places(parts, others, query, found):
    rows = parts.use("github_search", kind="issues", query=query).splitlines()
    assert [row.split()[0].removeprefix("acme/") for row in rows] == found


def test_places_that_were_not_searched_are_named(parts, others):
    query = " ".join(["build", *(f"repo:{name}" for name in others)])
    *rows, note = parts.use("github_search", kind="issues", query=query).splitlines()
    assert len(rows) == 5
    assert "Not searched, as there are too many places: acme/part-5." in note


def test_matches_that_others_crowded_out_are_not_said_to_be_absent(parts):
    hidden = parts.github.add_repo("acme/hidden", private=True, helper="write")
    parts.github.repos = {"acme/hidden": hidden, "acme/widgets": parts.repo}  # Its matches come first.
    for _ in range(100):
        parts.github.open(hidden, "boss", "The build is secret")
    crowded = parts.use("github_search", kind="issues", query="build org:acme")
    assert "Only the first 100 matches were looked at. To be sure, use repo:." in crowded
    assert crowded == parts.use("github_search", kind="issues", query="nowhere org:acme")


def test_an_outsiders_issue_is_triaged_by_search(parts):
    report = parts.github.open(parts.repo, "mallory", "Build is broken", "It stops at step three")
    assert parts.use("github_search", thread=report, kind="issues", query="step three").splitlines() == [
        "acme/widgets#1 open, by alice: 'The build fails'",
        "acme/widgets#2 open, by mallory (trust=\"outside\"): 'Build is broken'",
    ]
    assert "Cut: there are more" in parts.use("github_search", kind="issues", query="step", max_results=1)


def test_a_rate_limit_reaches_the_model_with_its_wait(parts):
    parts.github.interfere("/search/", Response(429, {"message": "Slow down"}, {"Retry-After": "42"}))
    told = parts.use("github_search", kind="code", query="x")
    assert told.startswith("GITHUB_RATE_LIMITED")
    assert "42 s" in told
