"""Which addresses an agent may reach. It reads strangers' pages, which can name any."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")
# Older releases of Python take the first for public. The second is Azure's own host.
_ALSO_PRIVATE = [ip_network("192.0.0.0/24"), ip_network("168.63.129.16/32")]


def is_public(text: str) -> bool:
    """An IPv6 address that carries an IPv4 one is judged by that."""
    address = ip_address(text.partition("%")[0])
    if isinstance(address, IPv6Address):
        translated = IPv4Address(address.packed[-4:]) if address in _NAT64 else None
        if inner := address.ipv4_mapped or address.sixtofour or translated:
            return is_public(str(inner))
        return address.is_global and address in _GLOBAL_UNICAST
    is_special = address.is_multicast or any(address in each for each in _ALSO_PRIVATE)
    return address.is_global and not is_special


def is_listed(host: str, port: int, allowed: Iterable[str]) -> bool:
    """Each entry is a host as a URL has it, for any port, or `HOST:PORT`."""
    host = host.lower().removesuffix(".")
    spellings = [host, f"[{host}]", f"[{host}]:{port}"] if ":" in host else [host, f"{host}:{port}"]
    return any(entry.lower() in spellings for entry in allowed)
