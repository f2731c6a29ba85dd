"""Sends a pack to a forge's git-receive-pack: https://git-scm.com/docs/gitprotocol-http.

`git push` would send the same request, but it cannot be told which commits the forge has. It goes by the
heads of the forge's branches, and once those have moved on, it uploads the whole history.
"""

import base64
from dataclasses import replace

import httpx

from ghconv.domain.errors import Code, GitHubError
from ghconv.domain.files import GitRemote
from ghconv.git.packets import PushReport, push_request, read_push_report
from ghconv.github.pushing.refusals import refusal_of_request
from ghconv.github.rest.transport import HttpTransport
from ghconv.text.redaction import redact

_SECONDS = 300
_MOST_REDIRECTS = 5
_HEADERS = {
    "Content-Type": "application/x-git-receive-pack-request",
    "Accept": "application/x-git-receive-pack-result",
}


async def send_pack(remote: GitRemote, ref: str, old: str | None, new: str, pack: bytes) -> PushReport:
    """Moves a ref from exactly `old`, or with `None` makes it. The report says if the forge would not."""
    credential = base64.b64encode(f"x-access-token:{remote.token}".encode()).decode()
    headers = _HEADERS | ({"Authorization": f"Basic {credential}"} if remote.token else {})
    secrets = [remote.token, credential] if remote.token else []
    response = await _post(remote.url, push_request(ref, old, new, pack), headers)
    if not response.is_success:
        without_secrets = httpx.Response(
            response.status_code,
            headers={name: value for name, value in response.headers.items() if name != "content-encoding"},
            content=redact(response.text[:10_000], secrets),
            request=response.request,
        )
        raise refusal_of_request(without_secrets)
    try:
        report = read_push_report(response.content)
    except ValueError:
        problem = "The answer to a push is cut off, or is not git's."
        raise GitHubError(Code.UNAVAILABLE, f"{problem} Check api_url, or try again later.") from None
    refusal = redact(report.refusal, secrets) if report.refusal else None
    return replace(report, refusal=refusal, remarks=redact(report.remarks, secrets))


async def _post(repository: str, body: bytes, headers: dict[str, str]) -> httpx.Response:
    """Follows a renamed repository's redirects, but only on the same host, since the token goes along."""
    url = httpx.URL(f"{repository}/git-receive-pack")
    http = HttpTransport(repository, None, 0, seconds=_SECONDS)
    try:
        for _ in range(_MOST_REDIRECTS):
            response = await http.exchange("POST", url, body, headers)
            if not response.has_redirect_location:
                break
            url = url.join(response.headers["location"])
            if not http.is_api_host(url):
                break
    finally:
        await http.close()
    return response
