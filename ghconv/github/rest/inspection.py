"""What GitHub tells of our own set-up."""

import msgspec

from ghconv.domain.hooks import HookSetup
from ghconv.github.payloads import Id, Payload
from ghconv.github.rest.client import Client
from ghconv.github.rest.parsing import many


class HookConfigJson(Payload):
    url: str = ""
    content_type: str = "form"


class HookJson(Payload):
    id: Id = 0
    active: bool = True
    events: tuple[str, ...] = ()
    config: HookConfigJson = msgspec.field(default_factory=HookConfigJson)


class _DeliveryJson(Payload):
    status_code: int


async def hook_setup(client: Client, hook: HookJson, endpoint: str) -> HookSetup:
    page = await client.read(client.url(f"{endpoint}/deliveries", {"per_page": 20}), remember=False)
    statuses = tuple(row.status_code for row in many(_DeliveryJson, page.content))
    return HookSetup(
        url=hook.config.url,
        active=hook.active,
        content_type=hook.config.content_type,
        events=hook.events,
        statuses=statuses,
    )
