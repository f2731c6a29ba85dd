"""Names a turn's writes below its answer, where the model could not know how they have ended."""

from collections.abc import Sequence

from ghconv.domain.effects import Effect, EffectState


def with_what_was_done(text: str, effects: Sequence[Effect]) -> str:
    """Adds the writes that were made to an answer that does not know how they have ended."""
    return "\n\n".join([text, *_what_was_done(effects)])


def without_what_was_done(text: str, effects: Sequence[Effect]) -> str:
    """Takes out of an answer what `with_what_was_done` has added about these writes."""
    for line in _what_was_done(effects):
        text = text.replace(f"\n\n{line}", "")
    return text


def _what_was_done(effects: Sequence[Effect]) -> list[str]:
    return [f"`{e.tool}` was done: {e.outcome}" for e in effects if e.state is EffectState.DONE]
