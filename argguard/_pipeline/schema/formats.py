"""The formats that are asserted. Every other format is an annotation."""

from collections.abc import Callable
from functools import cache

import jsonschema_rs

ASSERTED = {
    "date-time": 'a date and time such as "2030-01-31T09:30:00Z"',
    "date": 'a date such as "2030-01-31"',
    "time": 'a time such as "09:30:00Z"',
    "uuid": 'a UUID such as "123e4567-e89b-42d3-a456-426614174000"',
    "email": "an email address",
    "uri": 'an absolute URI such as "https://example.com/page"',
    "ipv4": "an IPv4 address",
    "ipv6": "an IPv6 address",
}
_ANNOTATIONS = (
    *("duration", "hostname", "idn-email", "idn-hostname", "iri", "iri-reference", "regex"),
    *("json-pointer", "relative-json-pointer", "uri-reference", "uri-template"),
)


@cache
def format_check(name: str) -> Callable[[str], bool]:
    return jsonschema_rs.Draft202012Validator({"format": name}, validate_formats=True).is_valid


@cache
def format_checks() -> dict[str, Callable[[str], bool]]:
    """Overrides for jsonschema-rs, which asserts all it knows, and knows `uuid` from 2019 only."""
    return dict.fromkeys(_ANNOTATIONS, lambda _: True) | {"uuid": format_check("uuid")}
