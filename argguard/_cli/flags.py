"""The flags that several commands share."""

import functools
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import click

from argguard._cli.inputs import SetupError
from argguard._pipeline.options import Limits

_DEFAULT_LIMITS = asdict(Limits())
_LIMIT_HELP = {
    "max_bytes": "Refuse a longer input.",
    "max_depth": "Refuse deeper nesting.",
    "max_problems": "List at most this many problems.",
    "pattern_timeout": "Seconds for all of one input's patterns.",
}
_PIPELINE_FLAGS = (
    click.option(
        "--repair",
        type=click.Choice(["safe", "off", "salvage"]),
        default="safe",
        show_default=True,
        help="off: strict JSON only. salvage: guess where safe refuses the syntax.",
    ),
    click.option(
        "--suspect",
        type=click.Choice(["refuse", "restore", "allow"]),
        default="refuse",
        show_default=True,
        help=r"For valid JSON that is almost never meant, such as \frac with one backslash.",
    ),
    click.option(
        "--coerce/--no-coerce", default=False, help='Allow lossless conversions, such as "5" to 5.'
    ),
    click.option(
        "--extra", type=click.Choice(["closed", "ignore"]), help="Refuse or drop unknown keys."
    ),
    click.option("--finished", is_flag=True, help="The model ended by itself: add closers."),
    click.option(
        "--formats/--no-formats", default=True, help="Assert date, uuid, email and so on."
    ),
    *(
        click.option(
            "--" + name.replace("_", "-"),
            default=default,
            show_default=True,
            help=_LIMIT_HELP[name],
        )
        for name, default in _DEFAULT_LIMITS.items()
    ),
)


feedback_flag = click.option(
    "--feedback",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The form of what the model is told about its calls.",
)


def pipeline_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Add a flag for each pipeline option; `command` receives them as one `options` dict."""

    @functools.wraps(command)
    def with_options(**flags: Any) -> None:
        names = ("repair", "suspect", "coerce", "extra", "finished", "formats")
        options = {name: flags.pop(name) for name in names}
        try:
            options["limits"] = Limits(**{name: flags.pop(name) for name in _DEFAULT_LIMITS})
        except ValueError as error:
            raise SetupError(str(error)) from None
        command(options=options, **flags)

    decorated: Callable[..., None] = with_options
    for flag in reversed(_PIPELINE_FLAGS):
        decorated = flag(decorated)
    return decorated


def target_flags(command: Callable[..., None]) -> Callable[..., None]:
    schema = click.option("--schema", metavar="FILE", help="A JSON Schema.")
    model = click.option("--model", metavar="PKG.MOD:NAME", help="A pydantic model or other type.")
    return schema(model(command))
