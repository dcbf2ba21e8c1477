"""The formats that are asserted. Every other format is an annotation."""

from collections.abc import Callable
from functools import cache

import jsonschema_rs

# Each is described by its form, not by an example, since a model sends any date that it sees.
ASSERTED = {
    "date-time": "a date and time in the form YYYY-MM-DDThh:mm:ss, with Z or an offset",
    "date": "a date in the form YYYY-MM-DD",
    "time": "a time in the form hh:mm:ss, with Z or an offset",
    "uuid": "a UUID of 8-4-4-4-12 hexadecimal digits",
    "email": "an email address",
    "uri": "an absolute URI, with its scheme",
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
