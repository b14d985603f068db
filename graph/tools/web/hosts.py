"""Which hosts may be reached, and at which addresses."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from graph.errors import ToolError

_NAT64 = ip_network("64:ff9b::/96")
_GLOBAL_UNICAST = ip_network("2000::/3")


@dataclass(frozen=True)
class HostRule:
    hosts: Sequence[str]
    """Exact names and patterns, in lower case."""
    is_internal: bool
    """Whether the company's own systems are on for this request."""

    def check_name(self, host: str) -> None:
        if not any(fnmatchcase(host.removesuffix("."), pattern) for pattern in self.hosts):
            raise ToolError(f"I may not read from {host}. Whoever runs me can add it to hosts under [web].")

    def may_be_private(self, host: str) -> bool:
        return self.is_internal and host.removesuffix(".") in self.hosts

    def check_addresses(self, host: str, addresses: Iterable[str]) -> None:
        if all(map(is_public, addresses)) or self.may_be_private(host):
            return
        if self.is_internal:
            advice = "Whoever runs me can allow it by listing its exact name in hosts under [web]."
        else:
            advice = "Those are off for guests and in shared channels."
        raise ToolError(f"{host} is at a private address. {advice}")


def is_public(address: str) -> bool:
    ip = ip_address(address)
    if isinstance(ip, IPv6Address):
        # These forms lead to the IPv4 address inside them.
        if inner := IPv4Address(ip.packed[-4:]) if ip in _NAT64 else ip.ipv4_mapped or ip.sixtofour:
            return is_public(str(inner))
        return ip in _GLOBAL_UNICAST and ip.is_global
    return ip.is_global and not ip.is_multicast
