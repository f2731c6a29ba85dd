"""Serves uploaded images as for a private repository: only at the signed address in a text's HTML."""

import re
from datetime import timedelta

from ghconv.domain.clock import now
from ghconv.practice.loopback import Request, Response
from ghconv.practice.routes import RefusedError, or_404
from ghconv.text.gfm import to_html
from standins.github.world import FullWorld

_SIGNED_FOR = timedelta(minutes=5)


def rendered(world: FullWorld, body: str) -> str:
    until = int((now() + _SIGNED_FOR).timestamp())
    address = re.compile(rf"{re.escape(world.shapes.site)}/user-attachments/assets/[\w-]+")
    return address.sub(rf"\g<0>?v=4&amp;jwt={until}", to_html(body))


def serve_upload(world: FullWorld, request: Request) -> Response:
    if int(request.query.get("jwt", 0)) < now().timestamp():
        raise RefusedError(404, "Not Found")
    content = or_404(world.uploads.get(request.path))
    return Response(200, headers={"Content-Type": "application/octet-stream"}, content=content)
