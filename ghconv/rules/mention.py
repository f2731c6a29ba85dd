"""Whether a comment addresses a name: only in what its author says, in words that readers see."""

import re
from collections.abc import Iterable

from ghconv.rules.emails import without_email_tail
from ghconv.rules.rendered import CODE_TAGS, text_outside, to_html

_NOT_SAID = CODE_TAGS | {"a", "blockquote", "q"}
_BARE_URL = re.compile(r"(?:https?://|www\.)[!-~]+")
# A mention that is copied from a page is pasted as a link to the profile.
_PROFILE_LINK = re.compile(r'<a href="https?://[^/"]+/([\w-]+)">(@\1)</a>', re.IGNORECASE)


def mentions(text: str, names: Iterable[str]) -> bool:
    present = [re.escape(name) for name in names if name.lower() in text.lower()]
    if not present:
        return False
    # ASCII boundaries: `\b` would accept @name-two, and reject a name followed directly by Chinese.
    mention = re.compile(
        rf"(?<!\w)[@＠](?:{'|'.join(present)})(?!\w|[-./][a-z0-9])", re.ASCII | re.IGNORECASE
    )
    page = _PROFILE_LINK.sub(r"\2", to_html(without_email_tail(text)))
    return any(mention.search(_BARE_URL.sub(" ", words)) for words in text_outside(page, _NOT_SAID))
