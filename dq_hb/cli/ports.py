"""The ports that the commands serve on. On loopback, no other machine reaches them."""

import errno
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


def listen(port: int, host: str = LOOPBACK) -> socket.socket:
    """Take a port, or say why it cannot be had."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise DqHbError(f"port {port} is in use. Choose another with --port.") from None
        raise DqHbError(f"cannot listen on port {port} of {host}: {error.strerror}") from None
