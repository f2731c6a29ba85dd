"""Ways to point a team at each vendor's API, and scripts that several tests of the model share."""

import os

VENDORS = {
    "anthropic": ("anthropic:claude-sonnet-5-6", "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"),
    "openai": ("openai:gpt-5.6-luna", "OPENAI_API_KEY", "OPENAI_BASE_URL"),
    "google": ("google:gemini-3.8-flash", "GOOGLE_API_KEY", "GOOGLE_GEMINI_BASE_URL"),
}
INCOMPLETE = "> **This answer is incomplete:** "


def use(team, vendor, name=None):
    """Reaches the practice model through that vendor's own client. Any other is behind `model_url`."""
    if vendor in VENDORS:
        usual, key, base_url = VENDORS[vendor]
        team.configure(model=f"{vendor}:{name}" if name else usual, model_url=None)
        os.environ.update({key: "vendor-key", base_url: team.model.origin})


def in_order(team, *answers):
    """The model gives these one by one, and then the last again and again."""
    remaining = list(answers)
    team.model.script = lambda _: remaining.pop(0) if len(remaining) > 1 else remaining[0]
