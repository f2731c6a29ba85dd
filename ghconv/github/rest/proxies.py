"""Chooses the proxy for an address. httpx would, but it fails on an IPv6 range and ignores an IPv4 one."""

import re
from collections.abc import Mapping
from ipaddress import ip_address, ip_network

import httpx

_DEFAULT_PORTS = {"http": 80, "https": 443}
_WITH_PORT = re.compile(r"(\[.*\]|[^:]*):([0-9]{1,5})")


def proxy_for(url: httpx.URL, proxies: Mapping[str, str]) -> str | None:
    """Returns the proxy for a URL. `proxies` is from `urllib.request.getproxies`, with NO_PROXY as "no"."""
    proxy = (proxies.get(url.scheme) or proxies.get("all") or "").strip()
    exceptions = proxies.get("no", "").lower().replace(",", " ").split()
    if not proxy or any(_covers(entry, url) for entry in exceptions):
        return None
    return proxy if "://" in proxy else f"http://{proxy}"


def _covers(entry: str, url: httpx.URL) -> bool:
    """Matches a NO_PROXY entry: `*`, a domain, an address or a range, perhaps with a scheme and a port."""
    scheme, _, place = entry.rstrip("/").rpartition("://")
    port = url.port or _DEFAULT_PORTS.get(url.scheme)
    host, wanted_port = match.groups() if (match := _WITH_PORT.fullmatch(place)) else (place, str(port))
    if scheme not in ("", "all", url.scheme) or wanted_port != str(port):
        return False
    try:
        return ip_address(url.host) in ip_network(re.sub(r"[][]", "", host), strict=False)
    except ValueError:
        domain = host.lstrip("*").strip(".")
        return host == "*" or (bool(domain) and f".{url.host.rstrip('.')}".endswith(f".{domain}"))
