"""A tool's name as a model wrote it, and the declared name that it stands for."""

import re
from collections.abc import Container

# `search<|channel|>commentary`: a control token leaked into the name, with whatever follows it.
_LEAKED_TOKEN = re.compile(r"\s*+<[|｜].*+", re.S)
# `functions.search`: the namespace under which a chat template lists the tools.
_TEMPLATE_NAMESPACE = re.compile(r"\A(?:functions|default_api)[.:]")
# `search.search`: Muse's template makes each tool its own namespace.
_DOUBLED = re.compile(r"([^.]++)\.\1")


def declared_name(name: str, declarations: Container[str]) -> str:
    """`name` without what a chat template put around it, if only then it is declared."""
    if name in declarations:
        return name
    bare = _TEMPLATE_NAMESPACE.sub("", _LEAKED_TOKEN.sub("", name[:1000]))
    if (doubled := _DOUBLED.fullmatch(bare)) and bare not in declarations:
        bare = doubled[1]
    return bare if bare in declarations else name
