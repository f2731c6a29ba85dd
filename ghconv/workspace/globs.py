"""Turns a glob, as people and models write one, into the plain patterns that git and `fnmatch` both know."""

import re
from fnmatch import fnmatchcase

from ghconv.domain.names import accent_forms, spellings
from ghconv.github.arguments import invalid

_CHOICE = re.compile(
    r"\{(?P<braces>[^{}]*,[^{}]*|(?<=\.\{)\w+)\}|(?P<sign>[@?+]?)\((?P<bars>[^()]*\|[^()]*|(?<=[@?]\()\w+)\)"
)
_ANY_FOLDERS = re.compile(r"(?<![^/])\*\*/")
_MOST_CHOICES = 200


def pathspecs(glob: str) -> list[str]:
    """Returns what to give git. A glob that begins with `!` selects all that the rest of it does not."""
    magic = ":(top,exclude)" if glob.startswith("!") else ":(top)"
    return [magic + pattern for pattern in _patterns(glob.removeprefix("!"))] if glob else []


def selects(glob: str, paths: list[str]) -> set[str]:
    """Returns those of the paths that git would select."""
    patterns = _patterns(glob.removeprefix("!") or "*")
    matching = {path for path in paths if any(fnmatchcase(path, pattern) for pattern in patterns)}
    return set(paths) - matching if glob.startswith("!") else matching


def may_reach_into(glob: str, folder: str) -> bool:
    """Says whether a file in this folder could match, whatever the files there are called."""
    if glob.startswith("!"):
        return folder not in selects(glob[1:], [folder])
    starts = (re.split(r"[*?[]", pattern)[0] for pattern in _patterns(glob or "*"))
    return any(f"{folder}/".startswith(start) or start.startswith(f"{folder}/") for start in starts)


def _patterns(glob: str) -> list[str]:
    """Returns a glob's plain patterns. In each, `*` also matches a slash, and a folder selects all in it."""
    written = [each for spelling in spellings(glob) for each in (spelling, *_choices(spelling))]
    # A name can have its accents composed or not, and looks the same.
    written += [each for pattern in written for each in accent_forms(pattern)]
    # Brackets can belong to a name: to a folder's only, as in app/[id]/*.[jt]s, or to the file's too.
    written += [_with_plain_brackets_in_folders(each) for each in written]
    written += [each.replace("[", "[[]") for each in written if "[[]" not in each]
    return [pattern + below for pattern in dict.fromkeys(written) for below in ("", "/*")]


def _with_plain_brackets_in_folders(glob: str) -> str:
    folders, slash, name = glob.rpartition("/")
    return folders.replace("[", "[[]") + slash + name


def _choices(glob: str) -> list[str]:
    """Spells out each `{a,b}`, `@(a|b)` and `?(a)`, and each `**/`, which stands for any folders or none."""
    finished, waiting = list[str](), [glob]
    while waiting:
        if len(finished) + len(waiting) > _MOST_CHOICES:
            raise invalid(f"That glob has over {_MOST_CHOICES} alternatives. Give a simpler one.")
        text = waiting.pop()
        if found := _CHOICE.search(text):
            options = [option.strip() for option in re.split("[,|]", found["braces"] or found["bars"])]
            if found["sign"] == "?":
                options.append("")
        elif found := _ANY_FOLDERS.search(text):
            options = ["", "*/"]
        else:
            finished.append(text)
            continue
        waiting += [text[: found.start()] + option + text[found.end() :] for option in options]
    return finished
