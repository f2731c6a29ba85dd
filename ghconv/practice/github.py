"""Serves the practice GitHub: finds the token behind each request, and hands it to its endpoint."""

import re
from collections.abc import Sequence
from typing import Any, ClassVar

from ghconv.practice.endpoints import files, graphql, issues, pulls, repos, search
from ghconv.practice.endpoints.clones import GIT_PATH, serve_git
from ghconv.practice.loopback import LoopbackServer, Request, Response
from ghconv.practice.records import Grant
from ghconv.practice.routes import ApiCall, Endpoint, RefusedError, Routes, first_or_404
from ghconv.practice.shapes import Shapes
from ghconv.practice.world import World


class PracticeGitHub(LoopbackServer, World):
    """A GitHub on loopback. It is laid out like an Enterprise Server, with its API at `/api/v3`."""

    routes: ClassVar[Sequence[Routes[Any]]] = [
        part.route for part in (repos, files, graphql, issues, pulls, search)
    ]

    def __init__(self) -> None:
        LoopbackServer.__init__(self)
        World.__init__(self, Shapes(self.origin))

    @property
    def api_url(self) -> str:
        return self.shapes.api

    def __exit__(self, *_: object) -> None:
        super().__exit__()
        self.remove_folders()

    def respond(self, request: Request) -> Response:
        try:
            if GIT_PATH.fullmatch(request.path):
                return serve_git(self, request)
            with self.lock:
                return self._dispatch(request)
        except RefusedError as refusal:
            return refusal.response

    def _dispatch(self, request: Request) -> Response:
        path = first_or_404(re.findall(r"^/api(?:/v3(?!/graphql)|(?=/graphql))(/.*)", request.path))
        grant = self._authenticate(request.headers.get("authorization", "").removeprefix("Bearer "), path)
        matching = (found for route in self.routes for found in route.matching(request.method, path))
        endpoint, names = first_or_404(matching)
        return self._answer(endpoint, ApiCall(self, request, path, grant, names))

    def _authenticate(self, token: str, path: str) -> Grant:
        if (grant := self.grant_of(token)) is None:
            raise RefusedError(401, "Bad credentials")
        return grant

    def _answer(self, endpoint: Endpoint[Any], call: ApiCall) -> Response:
        answer = endpoint(call)
        return answer if isinstance(answer, Response) else Response(200, answer)
