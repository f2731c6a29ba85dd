"""Makes links to other hosts unclickable, since an address can carry private text away."""

import html
import re
from collections.abc import Callable

from ghconv.text.code import MASK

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


def link_rules(host: str) -> list[tuple[re.Pattern[str], Callable[[str], str]]]:
    """Returns rules that turn each form of link into code, which a reader can see and cannot click."""

    def inline(link: str) -> str:
        words, _, target = link[1:-1].rpartition("](")
        address = target.strip().partition(" ")[0].strip("<>")  # A title can follow it.
        return f"{words} (`{target.strip()}`)" if _leaves(address, host) else link

    def definition(text: str) -> str:
        return f"\\{text}" if _leaves(text.partition("]:")[2].strip().lstrip("<"), host) else text

    def anchor(tag: str) -> str:
        return f"&lt;{tag[1:]}" if has_links_away(tag, host) else tag

    def bare(text: str) -> str:
        address = text.strip("<>")
        return text if "://" in address and not _leaves(address, host) else f"`{address}`"

    return [(_INLINE_LINK, inline), (_DEFINITION, definition), (_ANCHOR_TAG, anchor), (_BARE, bare)]


def has_links_away(page: str, host: str) -> bool:
    """Says whether this HTML links to any other host."""
    attributes = (attribute for tag in _TAG.findall(page) for attribute in _ATTRIBUTE.findall(tag))
    return any(_leaves("".join(value), host) for name, *value in attributes if name.lower() == "href")


def _leaves(target: str, host: str) -> bool:
    """Says whether a link may leave the host. Browsers forgive much, so any address but a plain one may."""
    address = html.unescape(target)
    on_host = re.match(rf"https?://{re.escape(host)}(?:[/?#]|\Z)", address, re.IGNORECASE)
    return bool(re.search(r"[\s\x00-\x1f]", address)) or not (on_host or _RELATIVE.match(address))
