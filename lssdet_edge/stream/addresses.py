"""The network addresses that the user names."""

from __future__ import annotations

import socket
from typing import Any
from urllib.parse import urlsplit

from lssdet_edge.errors import InputError

Address = tuple[str, int]


def parse_address(text: str, example: str, default_port: int | None = None) -> Address:
    """`text` must have the scheme that `example` has, if any."""
    scheme, found, _ = example.rpartition("://")
    try:
        parts = urlsplit(text if found else f"//{text}")
        port = default_port if parts.port is None else parts.port
        if parts.scheme == scheme and parts.hostname and port is not None and parts.path in ("", "/"):
            return parts.hostname, port
    except ValueError:
        pass
    raise InputError(f"{text}: not an address such as {example}")


def resolved(address: Address, kind: socket.SocketKind) -> tuple[socket.AddressFamily, Any]:
    """IPv4 where there is a choice, as marine equipment seldom listens on anything else."""
    try:
        family, _, _, _, place = min(
            socket.getaddrinfo(*address, type=kind), key=lambda each: each[0] != socket.AF_INET
        )
    except (OSError, UnicodeError) as error:
        raise InputError(f"{address[0]}: no such host ({error})") from error
    return family, place
