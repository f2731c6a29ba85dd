"""Reads a repository's files, and the images that people attach to their texts."""

import base64
import re
from contextlib import suppress

import httpx

from ghconv.domain.attachments import Image
from ghconv.domain.errors import DeniedError
from ghconv.domain.files import File, as_text
from ghconv.domain.messages import Kind
from ghconv.domain.threads import ThreadRef
from ghconv.github.manifest import site_of
from ghconv.github.payloads import Payload
from ghconv.github.rest.client import parse, parse_rows, repo_path
from ghconv.github.rest.endpoints import Endpoints

_MOST_ENTRIES = 1000  # GitHub lists no more of a folder.
_LARGEST_FILE = 5_000_000
LARGEST_IMAGE = 3_750_000  # In base64 that is 5 MB, which is the most that Anthropic takes.
_MOST_REDIRECTS = 3
_HOSTS_OF_GITHUB_COM = (
    "private-user-images.githubusercontent.com",
    "user-images.githubusercontent.com",
    "github-production-user-asset-6210df.s3.amazonaws.com",
)
# The site also serves any fork's files and, through its proxy, anyone's. Those can change after the comment.
_UPLOADS = re.compile(r"/(?:user-attachments|storage/user|[^/]+/[^/]+/assets)/[\w/.-]+")
_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
}


class _BlobJson(Payload):
    content: str | None = None


class _ContentJson(_BlobJson, kw_only=True):
    type: str
    name: str = ""
    sha: str = ""
    size: int = 0
    target: str | None = None
    submodule_git_url: str | None = None


class ContentEndpoints(Endpoints):
    async def file(self, repo: str, path: str, ref: str | None) -> File:
        client = await self.client(repo)
        endpoint = repo_path(repo, "contents", *path.split("/"))
        url = client.url(endpoint, {"ref": ref} if ref else None)
        answer = (await client.read(url, remember=False)).content
        if answer.lstrip().startswith(b"["):
            rows = parse_rows(_ContentJson, answer, endpoint)
            names = tuple(f"{row.name}/" if row.type == "dir" else row.name for row in rows)
            return File(path, "folder", entries=names, truncated=len(rows) >= _MOST_ENTRIES or bool(rows.odd))
        found = parse(_ContentJson, answer)
        if found.type != "file":
            target = found.target or found.submodule_git_url or ""
            return File(path, "link", target, is_submodule=found.type == "submodule")
        if found.size > _LARGEST_FILE:
            return File(path, "text", truncated=True)
        content = found.content
        if found.size and not content:  # Over 1 MB, the content comes only as a blob.
            content = (await client.get(_BlobJson, repo_path(repo, "git", "blobs", found.sha))).content
        with suppress(ValueError):
            if b"\0" not in (raw := base64.b64decode(content or "")):
                return File(path, "text", as_text(raw))
        return File(path, "binary")


class _RenderedJson(Payload):
    body_html: str | None = None


class ImageEndpoints(Endpoints):
    """Fetches the images that people attach to their texts. No credential is ever sent with one."""

    async def rendered(self, ref: ThreadRef, kind: Kind, comment_id: int) -> str:
        paths: dict[Kind, tuple[str | int, ...]] = {
            Kind.OPENED: ("issues", ref.number),
            Kind.COMMENT: ("issues", "comments", comment_id),
            Kind.REVIEW: ("pulls", ref.number, "reviews", comment_id),
            Kind.REVIEW_COMMENT: ("pulls", "comments", comment_id),
        }
        client, endpoint = await self.client(ref.repo), repo_path(ref.repo, *paths[kind])
        found = await client.get(_RenderedJson, endpoint, accept="application/vnd.github.full+json")
        return found.body_html or ""

    async def image(self, address: str) -> Image:
        url = httpx.URL(site_of(self.http.api_url))
        for redirects in range(_MOST_REDIRECTS + 1):
            try:
                url = url.join(address)
            except (httpx.InvalidURL, ValueError):
                raise DeniedError("its address is not valid") from None
            if not is_attachment(url, self.http.api_url, is_redirect=bool(redirects)):
                raise DeniedError(f"it was not uploaded to GitHub, and is at {url.host[:100] or 'no host'}")
            content, address = await self.http.download_start(url, LARGEST_IMAGE + 1)
            if not address:
                return _as_image(content)
        raise DeniedError("its address leads on and on")


def is_attachment(url: httpx.URL, api_url: str, *, is_redirect: bool) -> bool:
    """Says whether an address is one at which this GitHub serves what people have uploaded."""
    site = httpx.URL(site_of(api_url))
    if url.userinfo or (url.scheme, url.port) != (site.scheme, site.port):
        return False
    if url.host == site.host:
        return is_redirect or bool(_UPLOADS.fullmatch(url.path) and ".." not in url.path)
    if site.host == "github.com":
        return url.host in _HOSTS_OF_GITHUB_COM
    # Enterprise Server with subdomain isolation, and Enterprise Cloud with data residency.
    return url.host in (f"{name}.{site.host}" for name in ("media", "objects-origin", "private-user-images"))


def _as_image(content: bytes) -> Image:
    """Tells an image's type by its first bytes, since its name and header are whatever its author chose."""
    if len(content) > LARGEST_IMAGE:
        raise DeniedError(f"it is over {LARGEST_IMAGE / 1e6:g} MB")
    for media_type, signature in _SIGNATURES.items():
        if re.match(signature, content, re.DOTALL):
            return Image(media_type, content)
    raise DeniedError("it is no PNG, JPEG, GIF or WebP")
