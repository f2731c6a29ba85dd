"""Reads a query as each of GitHub's two engines does.

The old one applies every qualifier to the whole query, takes several places for any of them, and knows no
parentheses. In the advanced one a space always means AND, and OR parts whatever stands on its two sides.
"""

import re
from collections import deque
from collections.abc import Callable
from typing import TypeAlias

from ghconv.practice.routing import RefusedError

Test: TypeAlias = Callable[[str], bool]
"""Says whether what is being looked at fits one word, phrase or qualifier."""

_MOST_OPERATORS = 5


def is_qualifier(term: str) -> bool:
    return re.match(r"-?[a-z-]+:.", term) is not None


def is_place(term: str) -> bool:
    return term.startswith(("repo:", "org:", "user:"))


def old_terms(query: str) -> list[str]:
    return re.findall(r'(?:"[^"]*"|\S)+', query)


def fits_old(query: str, test: Test) -> bool:
    terms = old_terms(query)
    words = [term for term in terms if not is_qualifier(term)]
    if words and set(words) <= {"AND", "OR", "NOT"}:
        raise _invalid(
            "The search contains only logical operators (AND / OR / NOT) without any search terms."
        )
    places = [term for term in terms if is_place(term)]
    others = [term for term in terms if is_qualifier(term) and not is_place(term)]
    if places and not any(map(test, places)):
        return False
    return all(_fits(term, test) for term in others) and (not words or _any_fits(deque(words), test))


def fits_advanced(query: str, test: Test) -> bool:
    terms = deque(re.findall(r'[()]|(?:"[^"]*"|[^\s"()])+', query))
    if query.count('"') % 2 or terms.count("(") != terms.count(")"):
        raise _invalid("The search query contains invalid syntax.")
    if sum(term in ("AND", "OR", "NOT") for term in terms) > _MOST_OPERATORS:
        raise _invalid("More than five AND / OR / NOT operators were used.")
    fits = _any_fits(terms, test)
    if terms:
        raise _invalid("The search query contains invalid syntax.")
    return fits


def _any_fits(terms: deque[str], test: Test) -> bool:
    """Uses up the terms as far as the next closing parenthesis."""
    alternatives: list[list[bool]] = [[]]
    while terms and terms[0] != ")":
        match terms.popleft():
            case "OR":
                alternatives.append([])
            case "AND":
                pass
            case "NOT" if terms:
                alternatives[-1].append(not test(terms.popleft()))
            case "(":
                alternatives[-1].append(_any_fits(terms, test))
                if terms:
                    terms.popleft()
            case term:
                alternatives[-1].append(_fits(term, test))
    if not all(alternatives):
        raise _invalid("The search query contains invalid syntax.")
    return any(map(all, alternatives))


def _fits(term: str, test: Test) -> bool:
    return not test(term[1:]) if term.startswith("-") and is_qualifier(term) else test(term)


def _invalid(message: str) -> RefusedError:
    return RefusedError.invalid("Search", "q", message, code="invalid")
