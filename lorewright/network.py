"""Which proxy a request goes through, and which certificates are trusted.

httpx can read the proxy variables itself. But it stops at an IPv6 range, ignores an IPv4 range, and sends a call to
the local network to the proxy, together with its key.
"""

import ipaddress
import os
import ssl
import sys
from collections.abc import Mapping
from contextlib import suppress
from urllib.request import getproxies

import certifi
import httpx
from socksio import SOCKSError

_LOCAL_DOMAINS = ("localhost", "localdomain", "local", "internal", "lan", "home", "home.arpa", "ts.net")
"""Names that only the local network, Docker or Tailscale can resolve."""


def trusted_certificates() -> ssl.SSLContext:
    """A TLS context that trusts the system's certificates, unless `SSL_CERT_FILE` or `SSL_CERT_DIR` names others."""
    if os.environ.get("SSL_CERT_FILE") or os.environ.get("SSL_CERT_DIR"):
        return ssl.create_default_context()  # OpenSSL reads both variables
    if sys.platform in ("win32", "darwin"):
        import truststore

        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    else:  # here truststore would read the same files, but again for every connection
        context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # a small container may have no certificates of its own
    return context


def proxy_for(url: httpx.URL, proxies: Mapping[str, str]) -> str | None:
    """The proxy's address, or `None` for a direct connection. `proxies` is in the form of `getproxies()`."""
    host = url.host.rstrip(".")
    port = url.port or (443 if url.scheme == "https" else 80)
    proxy = (proxies.get(url.scheme) or proxies.get("all") or "").strip()
    exceptions = proxies.get("no", "").lower().replace(",", " ").split()
    if not proxy or is_local(host) or any(_matches(host, port, exception) for exception in exceptions):
        return None
    # GNOME writes `socks://` for SOCKS 5.
    return proxy.replace("socks://", "socks5://", 1) if "://" in proxy else f"http://{proxy}"


def is_local(host: str) -> bool:
    """Whether the host is on this machine or a private network. A name is not looked up, as that would reveal it."""
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return "." not in host or any(_is_in_domain(host, domain) for domain in _LOCAL_DOMAINS)


def _is_in_domain(host: str, domain: str) -> bool:
    return f".{host}".endswith(f".{domain}")


def _matches(host: str, port: int, exception: str) -> bool:
    """Whether one item of `NO_PROXY` names the host, by its domain, its address or a range of addresses."""
    pattern = exception.rpartition("://")[2].rstrip("/")
    if pattern.count(":") == 1 or "]:" in pattern:
        pattern = pattern.removesuffix(f":{port}")
    with suppress(ValueError):
        return ipaddress.ip_address(host) in ipaddress.ip_network(pattern.replace("[", "").replace("]", ""), False)
    return pattern == "*" or _is_in_domain(host, pattern.strip("*."))


class ProxyFailure(httpx.ProxyError):
    """The proxy is of an unknown kind, is down, or refused the connection. The message is its address."""


class ProxyRouter(httpx.AsyncBaseTransport):
    """Sends each request directly or through the system's proxy. A request never goes around a proxy that fails."""

    def __init__(self, limits: httpx.Limits) -> None:
        self._limits, self._proxies, self._certificates = limits, getproxies(), trusted_certificates()
        self._direct = httpx.AsyncHTTPTransport(self._certificates, limits=limits)
        self._proxied: dict[str, httpx.AsyncHTTPTransport] = {}

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        proxy = proxy_for(request.url, self._proxies)
        if proxy is None:
            return await self._direct.handle_async_request(request)
        transport = self._through(proxy)
        try:
            return await transport.handle_async_request(request)
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError, SOCKSError) as error:
            raise ProxyFailure(_without_password(proxy)) from error

    def _through(self, address: str) -> httpx.AsyncHTTPTransport:
        if address not in self._proxied:
            try:
                proxy = httpx.Proxy(address, ssl_context=self._certificates if address.startswith("https:") else None)
            except (ValueError, httpx.InvalidURL):
                proxy = None  # the error is dropped, because it may quote the password
            if proxy is None or not 0 < (proxy.url.port or 80) < 65536:
                raise ProxyFailure(_without_password(address)) from ValueError("it is not an HTTP or SOCKS 5 address")
            self._proxied[address] = httpx.AsyncHTTPTransport(self._certificates, limits=self._limits, proxy=proxy)
        return self._proxied[address]

    async def aclose(self) -> None:
        for transport in (self._direct, *self._proxied.values()):
            await transport.aclose()


def _without_password(address: str) -> str:
    scheme, _, rest = address.partition("://")
    return f"{scheme}://{rest.rpartition('@')[2]}"
