"""Ways to point a team at each vendor's API, and scripts that several tests of the model share."""

import os

from ghconv.practice.model import call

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


def add_files(team, count, lines=350):
    """Each has about 50 characters to a line, and its name on every line."""
    files = {
        f"f{number}.py": "".join(
            f"f{number}_{line:04} = compute(first, second, third, fourth)\n" for line in range(lines)
        )
        for number in range(count)
    }
    team.repo.git.push("main", files)


def reads(count):
    """A script that reads so many files one by one, and answers early only when it has no tools."""

    def script(prompt):
        done = sum(message["role"] == "tool" for message in prompt.messages)
        if prompt.tools and done < count:
            return call("github_get_file", path=f"f{done}.py")
        return f"I read {done}."

    return script


def until_notice(team, later):
    """Lets the worker's retries run out."""
    for _ in range(3):
        later(minutes=1)
        team.work()
