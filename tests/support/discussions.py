"""Ways to take part in a discussion, for a team that has rules."""

from ghconv.text.marker import unmarked

HELP = {"name": "help", "event": "discussion_opened", "do": "Answer it.", "categories": ["q-a"]}


def start(team, body="How do I build it?", login="alice", **more):
    discussion = team.github.discuss(team.repo, login, "A question", body, **more)
    team.notice()
    return discussion


def say(team, to, body, login="alice"):
    comment = team.github.answer(to, login, body)
    team.notice()
    return comment


def ours(discussion):
    """Returns each of the bot's comments, with the top-level comment that it is under."""
    mine = (c for c in discussion.comments if c.author and c.author.login.startswith("helper"))
    return [(comment.parent, unmarked(comment.body)) for comment in mine]
