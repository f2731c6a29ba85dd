"""Shapes for GraphQL what every text has: its author, and the history of its edits."""

from ghconv.practice.graphql import connection
from ghconv.practice.records import User, Writing
from ghconv.practice.shapes import Json


def actor(user: User | None) -> Json | None:
    if user is None:
        return None
    kind = "Bot" if user.login.endswith("[bot]") else "User"
    return {"types": [kind], "login": user.login.removesuffix("[bot]"), "databaseId": user.id}


def text_node(kind: str, node_id: str, text: Writing) -> Json:
    # Once a text is edited, GitHub lists its first writing among the edits.
    editors = [text.author, *text.editors] if text.editors else []
    edits = connection(editors, lambda editor: {"editor": actor(editor)})
    return {
        "types": [kind, "Comment"],
        "id": node_id,
        "author": actor(text.author),
        "userContentEdits": edits,
    }
