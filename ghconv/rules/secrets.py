import re
from collections.abc import Iterable

REDACTED = "[redacted]"

_SHAPES = re.compile(
    r"""gh[pousr]_[A-Za-z0-9_]{20,}(?:[.-][A-Za-z0-9_-]{10,})*  # An installation token can hold a JWT.
      | ghs_[0-9]+_[A-Za-z0-9_-]+(?:\.[A-Za-z0-9_-]+){2}
      | github_pat_[A-Za-z0-9_]{20,}
      | \bsk-(?:(?:ant|proj)-[A-Za-z0-9_-]{20,}|[A-Za-z0-9]{32,})
      | \bAIza[A-Za-z0-9_-]{35}
      | \bAKIA[A-Z0-9]{16}\b
      | \bxox[abprs]-[A-Za-z0-9-]{10,}
      | -----BEGIN[A-Z ]{0,20}\ PRIVATE\ KEY-----(?:(?:\s|\\[nr])*+[A-Za-z0-9+/=]{16,}+)++
        (?:(?:\s|\\[nr]|[A-Za-z0-9+/=]){0,40}-----END[A-Z ]{0,20}\ PRIVATE\ KEY-----)?""",
    re.VERBOSE,
)


def redact(text: str, known: Iterable[str] = ()) -> str:
    """Remove our own secrets, and whatever has the shape of anyone's."""
    for secret in sorted(filter(_distinctive, known), key=len, reverse=True):
        text = text.replace(secret, REDACTED)
    return _SHAPES.sub(REDACTED, text)


def _distinctive(secret: str) -> bool:
    """Local model servers take any key, so people write `none` or `ollama`. Those are words."""
    return len(secret) >= (8 if secret.isalpha() else 6)


def conceal(text: str, ids: Iterable[str]) -> str:
    """Remove approvals' ids, in any spelling that a reader would see as the same."""
    gap = r"(?><[^<>]{0,100}>|&#?\w{1,20};|[\W_]){0,8}?"
    for each in ids:
        letters = (
            f"(?:{c}|&#0*(?:{ord(c)}|{ord(c.upper())}|x0*(?:{ord(c):x}|{ord(c.upper()):x}));?)" for c in each
        )
        text = re.sub(gap.join(letters), REDACTED, text, flags=re.IGNORECASE)
    return text
