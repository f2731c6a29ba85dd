"""An image that the model refuses costs only itself, and the model is told that it cannot see it."""

import pytest

from ghconv.domain.attachments import Attachment, Image
from ghconv.practice.loopback import Response
from standins.vendor_errors import openai_error
from tests.support.images import png


def images(count):
    return [
        Attachment(f"Image {number} follows.", Image("image/png", png(number))) for number in range(count)
    ]


@pytest.mark.parametrize(
    ("status", "message"),
    [
        (500, "image input is not supported - hint: you may need to provide the mmproj"),
        (400, "scripted is not a multimodal model"),
        (400, "messages[1].content must be a string"),
        (413, "Request Entity Too Large"),
    ],
)
def test_a_model_that_refuses_an_image_is_told_of_it_and_answers(agent, status, message):
    agent.model.script = lambda prompt: openai_error(status, message) if prompt.images else "I cannot see it."
    assert agent.ask(attachments=images(1)).text == "I cannot see it."
    last = agent.model.prompts[-1]
    assert "You cannot see this image" in last.text
    assert isinstance(last.request.json["messages"][1]["content"], str)


@pytest.mark.parametrize("bad", [{0}, {1, 3}], ids=["one", "two"])
def test_an_image_that_the_model_refuses_costs_only_itself_in_later_turns_too(agent, bad):
    refusal, broken = openai_error(400, "Could not process image"), {png(number) for number in bad}
    agent.model.script = lambda prompt: refusal if broken & set(prompt.images) else "Seen."
    for _ in range(2):
        assert agent.ask(attachments=images(4)).text == "Seen."
        assert agent.model.prompts[-1].images == [png(number) for number in range(4) if number not in bad]


def test_images_that_are_too_large_only_together_lose_the_last(agent):
    agent.model.script = lambda prompt: Response(413) if len(prompt.images) > 2 else "Seen."
    agent.ask(attachments=images(3))
    assert agent.model.prompts[-1].images == [png(0), png(1)]
