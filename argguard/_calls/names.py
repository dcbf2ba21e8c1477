"""A tool's name as a model wrote it, and the declared name that it stands for."""

import re
from collections.abc import Container

from argguard._calls.declarations import Declarations

# `search<|channel|>commentary`: a control token leaked into the name, with whatever follows it.
_LEAKED_TOKEN = re.compile(r"\s*+<[|｜].*+", re.S)
# `functions.search`: the namespace under which a chat template lists the tools.
_TEMPLATE_NAMESPACE = re.compile(r"\A(?:functions|default_api)[.:]")
# `search.search`: Muse's template makes each tool its own namespace.
_DOUBLED = re.compile(r"([^.]++)\.\1")


def declared_name(name: str, declarations: Declarations) -> str:
    """The declared name that a call's `name` stands for, or else `name` itself.

    For a tool that coerces, `Bash` stands for `bash`, unless a second tool is spelled so too.
    """
    bare = bare_name(name, declarations)
    if bare in declarations:
        return bare
    alike = [declared for declared in declarations if declared.lower() == bare.lower()]
    if len(alike) == 1 and declarations[alike[0]].pipeline.options.coerce:
        return alike[0]
    return name


def bare_name(name: str, declarations: Container[str]) -> str:
    """`name` without what a chat template put around it, unless it is declared as it stands."""
    if name in declarations:
        return name
    bare = _TEMPLATE_NAMESPACE.sub("", _LEAKED_TOKEN.sub("", name[:1000]))
    if (doubled := _DOUBLED.fullmatch(bare)) and bare not in declarations:
        return doubled[1]
    return bare
