"""The ports that the commands serve on. All are on loopback, so no other machine reaches them."""

import socket
from typing import NamedTuple, Self

from dq_hb.errors import DqHbError

LOOPBACK = "127.0.0.1"


class Ports(NamedTuple):
    """Where `dq-hb ui` serves each of its parts."""

    dagster: int
    reports: int
    explorer: int

    @classmethod
    def starting_at(cls, port: int) -> Self:
        return cls(dagster=port, reports=port + 1, explorer=port + 2)


def address(port: int) -> str:
    return f"http://{LOOPBACK}:{port}"


def listen(port: int) -> socket.socket:
    """Take a port, or say that it is in use."""
    try:
        return socket.create_server((LOOPBACK, port))
    except OSError:
        raise DqHbError(f"port {port} is in use. Choose another with --port.") from None
