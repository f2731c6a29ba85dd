"""Defines `demo`, which prints the scenes of the practice GitHub as they are played."""

from textwrap import indent
from typing import TYPE_CHECKING

from ghconv.cli.options import Config, Json, load
from ghconv.cli.output import inert, notice, on_terminal, print_heading, print_json, print_markdown

if TYPE_CHECKING:
    from ghconv.practice.lines import DemoLine


def demo(as_json: Json = False, config: Config = None) -> None:
    """Watch ghconv work, with no account.

    Starts a practice GitHub with a CI, and the real `serve`, on this machine, and has a job carry an issue
    to a green pull request. It uses your model if one is set, and otherwise a scripted one. Your token and
    your sessions are not touched.

    \b
    Examples:
      ghconv demo
      GHCONV_MODEL=qwen3 GHCONV_MODEL_URL=http://localhost:11434/v1 ghconv demo
    """
    settings = load(config)
    from ghconv.practice.demo import play

    model = settings.model or "scripted"
    notice("A practice GitHub and CI with made-up people, and the real `ghconv serve`, all on this machine.")
    remark = "" if settings.model else ", a stand-in with fixed lines. Set `model` for a real one."
    notice(f"Model: {model}{remark}")
    scenes = []
    for number, scene in enumerate(play(settings), 1):
        scenes.append(scene)
        if not as_json:
            print()
            print_heading(f"{number}. {scene.title}")
            for line in scene.lines:
                _print(line)
    if as_json:
        played = [{"title": scene.title, "lines": [vars(line) for line in scene.lines]} for scene in scenes]
        print_json({"model": model, "scenes": played})


def _print(line: "DemoLine") -> None:
    from ghconv.cli.plain import plain_output, plain_text, without_alert_marks

    print_heading(line.speaker, line.detail)
    if not line.text:
        return
    if not on_terminal():
        print(indent(inert(plain_text(line.text) if line.is_markdown else plain_output(line.text)), "  "))
    elif line.is_markdown:
        print_markdown(without_alert_marks(line.text))
    else:
        print(indent(inert(line.text), "  "))
