"""A query in GitHub's syntax is read for Gitea's search. `tests/real` has the real server."""

import pytest

from ghconv.github import GitHubError
from ghconv.github.gitea.search import read_query


def test_a_query_is_parted_into_words_and_qualifiers():
    query = read_query('(repo:Acme/widgets) KeyError: error:42 label:"good one" in:title is:merged "x y"')
    assert query.terms == ["KeyError:", "error:42", "x y"]
    assert query.places == ["acme/widgets"]
    assert query.qualifiers["label"] == ["good one"]
    assert query.state == "merged"


@pytest.mark.parametrize("qualifier", ["created:>2026-01-01", "-label:bug", "no:assignee"])
def test_a_qualifier_that_gitea_lacks_is_refused_and_not_ignored(qualifier):
    with pytest.raises(GitHubError, match=r"cannot search by .* Use words, and repo:"):
        read_query(f"crash {qualifier}")
