"""Fingerprints of settings and versions."""

import json
from hashlib import sha256


def digest(value: object) -> str:
    """A short fingerprint of a JSON value."""
    return sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:16]
