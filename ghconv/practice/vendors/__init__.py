"""Speaks each model API. Whichever it is, a script sees and writes the messages of OpenAI's chat API."""

from ghconv.practice.loopback import Request
from ghconv.practice.vendors.anthropic import Anthropic
from ghconv.practice.vendors.google import Google
from ghconv.practice.vendors.openai import Chat, Responses
from ghconv.practice.vendors.wire import WireFormat


def wire_format_of(request: Request) -> WireFormat:
    if request.path.endswith("/messages"):
        return Anthropic(request)
    if request.path.endswith("/responses"):
        return Responses(request)
    return Google(request) if request.path.endswith(":generateContent") else Chat(request)
