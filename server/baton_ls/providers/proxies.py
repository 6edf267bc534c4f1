"""Chooses the proxy for an address. The HTTP library's own choice does not understand ranges in NO_PROXY."""

import ipaddress
import re
import urllib.request

from baton_ls.providers.endpoint import Address


def proxy_for(address: Address) -> str | None:
    """Returns the proxy that the variables name, or else that of macOS or Windows. It blocks."""
    if address.is_local:  # a proxy would reach its own loopback, not ours
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(address.url.scheme) or proxies.get("all")
    if not proxy or urllib.request.proxy_bypass(address.host):
        return None
    if any(_excludes(entry, address) for entry in re.split(r"[,\s]+", proxies.get("no", "").lower())):
        return None
    # GNOME writes socks:// for SOCKS 5.
    return re.sub("^socks://", "socks5://", proxy) if "://" in proxy else f"http://{proxy}"


def _excludes(entry: str, address: Address) -> bool:
    """Returns whether a NO_PROXY range, wildcard or URL covers the address.

    The standard library ignores these.
    """
    name = address.url.hostname or ""
    try:
        return ipaddress.ip_address(name) in ipaddress.ip_network(re.sub(r"[][]", "", entry), strict=False)
    except ValueError:
        wildcard = entry.startswith("*") and name.endswith(entry[1:])
        return wildcard or entry.rstrip("/") == f"{address.url.scheme}://{address.host}"
