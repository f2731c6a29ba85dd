"""What ghconv posts in its own words."""

from ghconv.domain.people import Role

REFUSALS = {
    Role.STRANGER: (
        "Sorry, @{login}, I only take requests from members of this project. "
        "To get access, ask a maintainer to add you."
    ),
    Role.VIEWER: (
        "Sorry, @{login}, your role here is viewer, which cannot start work. "
        "A member can ask me on your behalf."
    ),
}
NOTICE = (
    "Sorry, @{login}, I could not answer this: {why}. "
    "Ask me again, or ask whoever runs me to retry it with `ghconv sessions retry`."
)
REASONING = "{answer}\n\n<details>\n<summary>Reasoning</summary>\n\n{reasoning}\n\n</details>"
