"""Makes a model's Markdown safe to post. Code stays byte for byte, but for secrets and our own headings."""

import html
import re
from collections.abc import Callable, Collection
from functools import partial
from typing import TypeAlias

from ghconv.text.code import HTML_COMMENT, MASK, close_fence, mask_code, sub_prose
from ghconv.text.evidence import FRAME
from ghconv.text.gfm import CODE_TAGS, text_outside, to_html, without_sparse_tables
from ghconv.text.imitations import without_imitations
from ghconv.text.redaction import redact

TRUNCATED = "…(truncated)"
_NO_PING = "\u200b"  # GitHub finds mentions after rendering, so a backslash does not stop one.
_MOST_ROUNDS = 6

_Rule: TypeAlias = tuple[re.Pattern[str], Callable[[str], str]]

_AT = r"(?:@|&(?:\#0*64|\#x0*40);?|&commat;)"
_PING = re.compile(
    rf"""(?:https?://[\w.:~%+=?/\#-]{{1,2000}}+(?<=[/=\#])@)   # Part of an address, such as https://medium.com/@name.
       | (?<![A-Za-z0-9]){_AT}(?=[A-Za-z0-9&<])
         (?:[A-Za-z0-9-]++(?:_[A-Za-z0-9]++)?+(?![/&<\\_]))?   # A managed user's login ends in _company.
    """,
    re.VERBOSE | re.IGNORECASE | re.ASCII,
)
_MEDIA = "img|image|picture|source|video|audio|svg|iframe|object|embed"
_RULES: tuple[_Rule, ...] = (
    # HTML comments, and the other markup that readers do not see.
    (HTML_COMMENT, lambda s: "" if s.endswith("-->") else _escape_comment(s)),
    (re.compile(r"<(?=[!?])"), lambda _: "&lt;"),
    # A browser fetches an image unasked, so its address can carry text away.
    (
        re.compile(rf"!\[[^\[\]\n]*\]\([^()\n{MASK}]*\)"),
        lambda image: f"(image: {image[2 : image.index('](')] or 'removed'})",
    ),
    (re.compile(r"!\["), lambda _: "!\\["),
    (re.compile(rf"</?(?:{_MEDIA})\b[^<>{MASK}]*+>", re.IGNORECASE), lambda _: ""),
    (re.compile(rf"<(?=(?:{_MEDIA})\b)", re.IGNORECASE), lambda _: "&lt;"),
    # These reverse the letters after them, so that a reader sees other words than we do.
    (re.compile(r"\u202e|&#(?:0*8238|x0*202e);|</?bdo\b[^<>]*+>", re.IGNORECASE), lambda _: ""),
    (re.compile(re.escape(FRAME), re.IGNORECASE), lambda _: "[!NOTE]"),
    # Other bots read the raw text for lines such as `/close`. Readers do not see the backslash.
    (re.compile(r"(?<![^\r\n])[ \t]*/(?=[A-Za-z][\w-]*+(?!/))"), lambda start: f"{start[:-1]}\\/"),
)

# These find the forms of a link.
_TAG = re.compile(r"""<[a-z](?:"[^"]*+"|'[^']*+'|[^>])*+""", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""([^\s"'<>/=]++)(?:\s*+=\s*+(?:"([^"]*+)|'([^']*+)|([^\s>]*+)))?""")
# What cannot lead to another host: a fragment, a query, a path from the top, or a name with no scheme.
_RELATIVE = re.compile(r"[#?]|/(?![/\\])|[\w.%-]*+(?:[?#]|\Z)|[\w.%-]++/")
_IN_ADDRESS = rf"[^\s<>`{MASK}]"
_INLINE_LINK = re.compile(rf"\[[^\[\]\n]*+\]\([ <]*+(?:[^()\n`{MASK}]|\([^()\s`{MASK}]*+\))*+\)")
_DEFINITION = re.compile(rf"(?<!\\)\[[^\[\]\n^]++\]:\s*+<?{_IN_ADDRESS}++")
_ANCHOR_TAG = re.compile(rf"<a\s[^<>{MASK}]*+>", re.IGNORECASE)
_BARE = re.compile(
    rf"""<[a-z][a-z0-9+.-]{{1,31}}+:{_IN_ADDRESS}*+>
       | (?<![a-z])(?:(?:https?|ftp)://|www\.){_IN_ADDRESS}*(?<![.,:;!?*_~'")\]])
       | (?<![\w.+-])(?:mailto:|xmpp:)?[\w.+-]++@[\w-]++(?:\.[\w-]++)++""",
    re.IGNORECASE | re.VERBOSE | re.ASCII,
)


def clean(
    text: str, *, may_ping: Collection[str] = (), secrets: Collection[str] = (), only_host: str | None = None
) -> str:
    """Removes secrets, images, hidden text, our own headings, commands for bots, and pings beyond `may_ping`.

    With `only_host`, no link to any other host can be clicked.
    """
    defuse = _ping_defuser(may_ping)
    link_rules = _link_rules(only_host) if only_host else []
    rules = (*_RULES, *link_rules, (_PING, defuse))
    text = text.replace(MASK, "\ufffd")
    # One edit can make a new hazard, or turn code into prose, so parse again after each round.
    for _ in range(_MOST_ROUNDS):
        text = _trim(without_imitations(redact(text, secrets)))
        if (edited := _edited(text, rules)) == text:
            if _is_safe_on_github(text, defuse, only_host):
                return text
            break
        text = edited
    return _as_code(without_imitations(redact(text, secrets)))


def fit(
    text: str,
    limit: int,
    *,
    may_ping: Collection[str] = (),
    secrets: Collection[str] = (),
    only_host: str | None = None,
) -> str:
    """Cleans a text as `clean` does, and cuts it to the limit."""
    cleaned = partial(clean, may_ping=may_ping, secrets=secrets, only_host=only_host)
    text = redact(text, secrets)  # Before any cut, which could leave half of a secret.
    too_long = len(text) > 2 * limit
    text = close_fence(cleaned(text[: 2 * limit]))
    if len(text) <= limit and not too_long:
        return text
    room = limit - len(TRUNCATED) - 2
    while True:
        # A cut can end a code span early, and leave its content as prose.
        cut = f"{close_fence(cleaned(text[:room]))}\n\n{TRUNCATED}"
        if len(cut) <= limit or room <= 0:
            return cut.lstrip("\n")
        room = max(room - (len(cut) - limit), room // 2)


def clean_plain(text: str, secrets: Collection[str] = ()) -> str:
    """Removes secrets and pings from what GitHub does not render, such as a title or a commit message."""
    defuse = _ping_defuser(())
    # `@types/node` stays: only rendered text can ping a team.
    text = re.sub(r"(?<![\w/])@[A-Za-z0-9][\w-]*+(?!/)", lambda ping: defuse(ping[0]), redact(text, secrets))
    return without_imitations(text).strip()


def join_intact(text: str, exact: str) -> str:
    """Appends `exact` to a cleaned text, or puts it first if markup that is left open would change it."""
    joined = f"{text}\n\n---\n\n{exact}"
    intact = to_html(joined).endswith(to_html(exact)) and "<details" not in text.lower()
    return joined if intact else f"{exact}\n\n---\n\n{text}"


def fenced(text: str, language: str = "text") -> str:
    """Returns a text as a code block, with a fence that is longer than any inside it."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"


def is_blank(text: str) -> bool:
    """Says whether a reader would see nothing of it."""
    if text.lstrip()[:1].isalnum():  # Nearly always, and it spares a parse.
        return False
    return not clean(text.replace(_NO_PING, "").strip()[:2000])


def _edited(text: str, rules: tuple[_Rule, ...]) -> str:
    masked = mask_code(text)
    for pattern, replace in rules:
        text, masked = sub_prose(pattern, replace, text, masked)
    return text


def _is_safe_on_github(text: str, defuse: Callable[[str], str], only_host: str | None) -> bool:
    """Checks the text with GitHub's parser, which in rare corners reads as prose what ours took for code."""
    page = to_html(text)
    if without_sparse_tables(text) != text or (only_host and _has_links_away(page, only_host)):
        return False
    if re.search(rf">\s*{re.escape(FRAME)}", re.sub(r"</?(?:code|pre)\b[^>]*>", "code", page), re.IGNORECASE):
        return False
    if re.search(rf"<(?:!--|(?:{_MEDIA})\b)", page, re.IGNORECASE):
        return False
    seen = "".join(text_outside(page, ()))
    if without_imitations(seen) != seen:
        return False
    prose = (re.sub(r"@[&<]", "", words) for words in text_outside(page, CODE_TAGS | {"a"}))
    return all(defuse(ping) == ping for words in prose for ping in _PING.findall(words))


def _ping_defuser(may_ping: Collection[str]) -> Callable[[str], str]:
    allowed = {f"@{login.lower()}" for login in may_ping}

    def defuse(ping: str) -> str:
        if ping.lower() in allowed or "://" in ping:
            return ping
        return re.sub(_AT, f"@{_NO_PING}", ping, count=1, flags=re.IGNORECASE)

    return defuse


def _escape_comment(unclosed_comment: str) -> str:
    return "&lt;" + unclosed_comment[1:]


def _trim(text: str) -> str:
    """Drops blank space around the text, but not an indent that makes its first line code."""
    return re.sub(r"\A(?:[ \t]*+[\r\n])*+(?: {1,3}(?![ \t]))?", "", text.rstrip())


def _as_code(text: str) -> str:
    """Fences the whole text, as the last resort for one that is built to get past the rules."""
    return fenced(re.sub(r"(?<![^\r\n])(?=[ \t]*/)", _NO_PING, text.replace("<!--", f"<{_NO_PING}!--")))


def _link_rules(host: str) -> list[_Rule]:
    """Returns rules that turn links to other hosts into code, since an address can carry text away."""

    def inline(link: str) -> str:
        words, _, target = link[1:-1].rpartition("](")
        address = target.strip().partition(" ")[0].strip("<>")  # A title can follow it.
        return f"{words} (`{target.strip()}`)" if _leaves(address, host) else link

    def definition(text: str) -> str:
        return f"\\{text}" if _leaves(text.partition("]:")[2].strip().lstrip("<"), host) else text

    def anchor(tag: str) -> str:
        return f"&lt;{tag[1:]}" if _has_links_away(tag, host) else tag

    def bare(text: str) -> str:
        address = text.strip("<>")
        return text if "://" in address and not _leaves(address, host) else f"`{address}`"

    return [(_INLINE_LINK, inline), (_DEFINITION, definition), (_ANCHOR_TAG, anchor), (_BARE, bare)]


def _has_links_away(page: str, host: str) -> bool:
    """Says whether this HTML links to any other host."""
    attributes = (attribute for tag in _TAG.findall(page) for attribute in _ATTRIBUTE.findall(tag))
    return any(_leaves("".join(value), host) for name, *value in attributes if name.lower() == "href")


def _leaves(target: str, host: str) -> bool:
    """Says whether a link may leave the host. Browsers forgive much, so any address but a plain one may."""
    address = html.unescape(target)
    on_host = re.match(rf"https?://{re.escape(host)}(?:[/?#]|\Z)", address, re.IGNORECASE)
    return bool(re.search(r"[\s\x00-\x1f]", address)) or not (on_host or _RELATIVE.match(address))
