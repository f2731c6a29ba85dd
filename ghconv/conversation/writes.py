"""Says what the asker must know of a turn's writes, whatever the model says of them."""

from ghconv.domain.effects import Effect, EffectState
from ghconv.domain.operations import IssueUpdate, Remember, TreeCommit
from ghconv.engine.replies import doubt_about
from ghconv.markdown.evidence import check_text
from ghconv.notes.note import quoted


def report_on(effect: Effect) -> str | None:
    asked = effect.operation
    if isinstance(asked, IssueUpdate) and effect.state is EffectState.FAILED:
        return f"`{effect.tool}` failed: {effect.outcome}"
    if isinstance(asked, Remember) and effect.state is EffectState.DONE:
        return f"`{effect.tool}` is done, and {effect.outcome}: {quoted(asked.text)}"
    return doubt_about(effect)


def evidence_for(effect: Effect) -> str | None:
    """A commit that needed no approval has had no other place in which to show its check."""
    commit = effect.operation
    if isinstance(commit, TreeCommit) and effect.state is EffectState.DONE and not effect.waits_because:
        return check_text(commit, f"the commit {effect.outcome}")
    return None
