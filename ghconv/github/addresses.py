"""Gives the e-mail address by which a commit names an account, without giving away its owner's own."""

from urllib.parse import urlsplit

from ghconv.domain.people import Person


def address_on_github(person: Person) -> str:
    return f"{person.id}+{person.login}@users.noreply.github.com"


def address_on_gitea(person: Person, url: str) -> str:
    """Takes any URL of the server."""
    return f"{person.login.lower()}@noreply.{urlsplit(url).hostname}"
