"""Turns what is on the practice GitHub, and in the log of `serve`, into the lines that the demo shows."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from ghconv.practice.records import Comment, Thread
from ghconv.practice.world import login_of
from ghconv.text.marker import unmarked


@dataclass(frozen=True)
class DemoLine:
    speaker: str
    detail: str
    text: str = ""
    is_markdown: bool = True
    """What people and the bot post is Markdown. What a command prints is not."""


def remark(text: str) -> DemoLine:
    return DemoLine("", text)


def name_of(thread: Thread) -> str:
    return f"{thread.repo.name}#{thread.number}"


def opening_line(thread: Thread) -> DemoLine:
    what = f"the draft {name_of(thread)}" if thread.draft else name_of(thread)
    return DemoLine(login_of(thread), f"opens {what} · {thread.title}", unmarked(thread.body or ""))


def comment_lines(comments: Iterable[Comment]) -> list[DemoLine]:
    return [
        DemoLine(login_of(comment), f"in {name_of(comment.thread)}", unmarked(comment.body or ""))
        for comment in comments
    ]


def push_line(pull: Thread, before: str) -> DemoLine:
    """Shows the lines that a pull request's head has added and removed since an earlier commit."""
    git, shown = pull.repo.git, []
    head = git.at(pull.head_sha)
    for file in git.diff(before, head.sha):
        shown += [file.path, *(line for line in file.patch if line.startswith(("+", "-")))]
    subject = head.message.partition("\n")[0]
    diff = "\n".join(["````diff", *shown, "````"])
    return DemoLine("helper", f"pushes {head.sha[:7]} · {subject}", diff)


def tool_lines(entries: Sequence[dict[str, Any]]) -> list[DemoLine]:
    """Gives each call a line, together with the endings of what it ran."""
    calls: list[tuple[str, list[str]]] = []
    for entry in entries:
        if "tool" in entry:
            calls.append((entry["tool"], []))
        elif calls:
            calls[-1][1].append(entry["ending"])
    return [remark(f"tool {tool}{_what_ran(endings)}") for tool, endings in calls]


def _what_ran(endings: Sequence[str]) -> str:
    if len(endings) > 1:  # A commit's check also runs on its parent. Only its evidence tells which was which.
        return f" → {len(endings)} runs in the sandbox"
    return f" → in the sandbox, it {endings[0]}" if endings else ""
