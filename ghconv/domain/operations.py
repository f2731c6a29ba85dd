"""An operation is what an effect is to do, with exactly the arguments that are sent.

Each kind of operation is one class in the feature that asks for it. The rest of ghconv knows only the
properties that are declared here. A kind subclasses `engine.kinds.Sendable`, which adds how it is sent.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias

from ghconv.domain.threads import Thread

if TYPE_CHECKING:
    from ghconv.domain.effects import Effect

REPLY_KIND = "Reply"


class Keyed:
    """A value from which an effect's key and its marker on GitHub are made.

    `KIND` and `KEYED` are stored and hashed. So a class can be renamed, but neither of them may ever change.
    """

    KIND: ClassVar[str]
    KEYED: ClassVar[tuple[str, ...]]
    """The fields that tell one write from another."""
    KEYED_IF_SET: ClassVar[tuple[str, ...]] = ()
    """More such fields. They count only when they are set, so that adding one changes no stored key."""

    @property
    def fingerprint(self) -> str:
        """The text that is hashed into an effect's key."""
        names = (*self.KEYED, *(name for name in self.KEYED_IF_SET if getattr(self, name)))
        return f"{self.KIND}({', '.join(f'{name}={_spelled(getattr(self, name))}' for name in names)})"


def _spelled(value: Keyed | tuple[Keyed | str | int, ...] | str | int | None) -> str:
    if isinstance(value, Keyed):
        return value.fingerprint
    if not isinstance(value, tuple):
        return repr(value)
    items = ", ".join(map(_spelled, value))
    return f"({items},)" if len(value) == 1 else f"({items})"


@dataclass(frozen=True)
class Preview:
    """What a person is shown of an operation before they approve it."""

    fields: Sequence[tuple[str, object]]
    """Pairs of a name and a value. A value of `None` or `()` is left out."""
    diff: str | None = None
    """Changes to files, as git writes them."""
    evidence: str = ""
    """What ghconv has run, as `text.evidence` writes it. It is shown even if the rest is too long."""
    parts: Sequence["Preview"] = ()
    """What is shown after all this, if one approval covers several things."""

    @property
    def with_parts(self) -> list["Preview"]:
        return [self, *self.parts]


class Mask(Protocol):
    """Takes text that a person has removed out of what ghconv has stored."""

    def value(self, value: Any) -> Any:
        """Masks every string in a JSON value."""

    def patch(self, patch: str) -> str:
        """Masks the lines that a git patch adds, and leaves it a valid patch."""


@dataclass(frozen=True, kw_only=True)
class Operation(Keyed):
    """The base of every kind. The defaults suit a write to GitHub that carries a marker."""

    NOUN: ClassVar[str] = "write"
    """What people call it, in a sentence such as "it needs the commit"."""
    NOT_PREVIEWED: ClassVar[tuple[str, ...]] = ()
    """The fields that only code has a use for, and that an approval does not show."""
    NOT_MASKED: ClassVar[tuple[str, ...]] = ()
    """The fields, besides `repo`, that code finds things by. Removed text is masked in all the others."""
    IS_PACED: ClassVar[bool] = True
    """Whether it counts against GitHub's limits on creating content."""
    IS_SAFE_TO_RESEND: ClassVar[bool] = True
    """Whether it may be tried again after a lost answer: `look` can find it, or a repeat is harmless."""
    EACH_CALL_IS_NEW: ClassVar[bool] = False
    """Whether two identical calls in a turn make two writes. By default they make one."""
    IS_UPKEEP: ClassVar[bool] = False
    """Whether it only brings a post of ours up to date. Code asks for that, and nobody is told of it."""
    GOES_FIRST: ClassVar[bool] = False
    """Whether it is approved and sent before its thread's other writes, which may build on it."""
    REACHES_ELSEWHERE: ClassVar[bool] = False
    """Whether it acts somewhere other than in `repo`, so that its outcome can tell of other places."""
    CONTINUES_ITS_TURN: ClassVar[bool] = False
    """Whether the turn that has asked for it goes on by itself, once it is approved and made, or denied."""
    TAKES_LONG: ClassVar[bool] = False
    """Whether sending it can take minutes. It then holds up no other kind, and can be stopped half way."""

    repo: str

    @property
    def only_reads(self) -> bool:
        """Whether it changes nothing, and is an effect only because it waits for approval."""
        return False

    @property
    def result_is_trusted(self) -> bool:
        """Whether what it is answered counts as members' text, and not as outside text."""
        return False

    @property
    def follows(self) -> str | None:
        """The key of an earlier effect. If that is withdrawn, so is this one."""
        return None

    def needs(self, other: "Operation") -> bool:
        """Says whether a person must decide on another waiting write before they approve this one."""
        return False

    def labels_added_to(self, number: int) -> tuple[str, ...]:
        """Returns the labels that it may put on a thread of its repository."""
        return ()

    def only_adds_labels_to(self, thread: Thread) -> bool:
        """Says whether it does nothing but add labels to this thread."""
        return False

    def preview(self) -> Preview:
        return Preview([field for field in asdict(self).items() if field[0] not in self.NOT_PREVIEWED])

    def as_json(self) -> dict[str, Any]:
        """Returns the arguments as `--json` prints them."""
        return asdict(self)

    def report(self, effect: "Effect") -> str | None:
        """Returns what the reply must tell the asker of this write, whatever the model says of it."""
        return None

    @classmethod
    def masked(cls, arguments: dict[str, Any], mask: Mask) -> dict[str, Any]:
        """Returns stored arguments without the text that a person has removed."""
        exempt = ("repo", *cls.NOT_MASKED)
        return {name: value if name in exempt else mask.value(value) for name, value in arguments.items()}


EffectKinds: TypeAlias = Callable[[], Iterable[type[Operation]]]
"""Lists every kind that a store can hold. It is called only when one is needed, since imports take time."""
