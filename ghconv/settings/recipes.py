"""Holds the rules that `init` offers, as it writes them."""

import json
from collections.abc import Sequence

TRIAGE_LABELS = ("bug", "enhancement", "question", "documentation")
RECIPES = {
    "triage": """
# Anyone's new issue reaches the model. Of these labels, it applies those that the repository has.
[[on]]
name = "triage"
event = "issue_opened"
do = "Look for duplicates, label it, and ask for what is missing."
labels = {labels}
""",
    "reviews": """
# Findings are held until a member publishes them.
[[on]]
name = "review"
event = "pull_request_opened"
do = "/review"
{run}
[[on]]
name = "review-pushes"
event = "pull_request_pushed"
do = "/review"
{run}""",
    "ci": """
[[on]]
name = "ci"
event = "ci_failed"
do = "Explain why CI failed, and what would mend it."
{run}""",
}


def recipe(name: str, labels: Sequence[str] = TRIAGE_LABELS, *, has_sandbox: bool = False) -> str:
    """With a sandbox, a rule that works on code may run it. A triage, which strangers steer, may not."""
    return RECIPES[name].format(labels=json.dumps(labels), run="run = true\n" if has_sandbox else "")
