"""Turns Markdown into plain text, for a reader whose pipe or log renders nothing."""

import re
from textwrap import indent

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])
_ALERT = re.compile(r"^> \[!(?:NOTE|TIP|IMPORTANT|WARNING|CAUTION)\]\n", re.MULTILINE)
_FENCE = re.compile(r"\s*`{3,}\w*")
_NUMBERED_CODE = re.compile(r"[\s❱>]*\d+ ")
_SEPARATORS = {
    **dict.fromkeys(("root", "blockquote"), "\n\n"),
    **dict.fromkeys(("bullet_list", "ordered_list", "list_item", "table", "thead", "tbody"), "\n"),
    "tr": "\t",
}


def without_alert_marks(markdown: str) -> str:
    """Removes lines such as `> [!IMPORTANT]`, which GitHub draws as a box and which elsewhere are noise."""
    return _ALERT.sub("", markdown)


def plain_text(markdown: str) -> str:
    """Keeps the words and the addresses of links. Code is indented, and is otherwise left as it is."""
    return _text(SyntaxTreeNode(_PARSER.parse(without_alert_marks(markdown))))


def plain_output(printed: str) -> str:
    """Takes the marks out of Markdown that a command has quoted. Its layout and its code stay as they are."""
    lines, in_fence = [], False
    for line in printed.split("\n"):
        if _FENCE.fullmatch(line):
            in_fence = not in_fence
        elif in_fence or _NUMBERED_CODE.match(line):
            lines.append(line)
        else:
            lines.append(_text(SyntaxTreeNode(_PARSER.parseInline(line))))
    return "\n".join(lines)


def _text(node: SyntaxTreeNode) -> str:
    inside = _SEPARATORS.get(node.type, "").join(filter(None, map(_text, node.children)))
    match node.type:
        case "text" | "code_inline":
            return node.content
        case "softbreak" | "hardbreak":
            return "\n"
        case "fence" | "code_block":
            return indent(node.content.rstrip("\n"), "  ")
        case "link" | "image":
            address = node.attrs.get("href") or node.attrs.get("src")
            return inside if address == inside else f"{inside} ({address})"
        case "list_item":
            return (f"{node.info}. " if node.info else "• ") + inside.replace("\n", "\n  ")
        case _:
            return inside
