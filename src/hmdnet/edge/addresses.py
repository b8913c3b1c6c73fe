"""Which addresses a device may send its secrets to."""

import ipaddress
from urllib.parse import urlparse


def is_web_address(url: str) -> bool:
    try:
        parts = urlparse(url)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:  # whose text would quote the address
        return False


def can_be_overheard(url: str) -> bool:
    parts = urlparse(url)
    try:
        is_loopback = ipaddress.ip_address(parts.hostname or "").is_loopback
    except ValueError:
        is_loopback = parts.hostname == "localhost"
    return parts.scheme == "http" and not is_loopback
