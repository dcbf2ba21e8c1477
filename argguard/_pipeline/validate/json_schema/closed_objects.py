"""Closing a schema's objects, so that the validator itself refuses unknown keys."""

from argguard._pipeline.schema.nodes import Node, subschemas

_CONDITIONS = ("if", "not", "contains", "dependentSchemas", "dependencies", "$dynamicRef")
_COMBINERS = ("$ref", "allOf", "anyOf", "oneOf")
_EXTRAS = ("additionalProperties", "unevaluatedProperties")


def close_objects(schema: Node | bool) -> None:
    """Add `additionalProperties: false` wherever that changes nothing else.

    Where several subschemas describe one object, closing each would refuse the others' keys.
    Such a document is left as it is, and its unknown keys are found by walking the value.
    """
    nodes = [node for _, node in subschemas(schema)]
    if any(map(_combines, nodes)):
        return
    for node in nodes:
        # An empty `properties` at the root is a tool without parameters; below it, a free map.
        declares = "properties" in node if node is schema else node.get("properties")
        if declares and not any(keyword in node for keyword in _EXTRAS):
            for key in node.get("required", ()):
                node["properties"].setdefault(key, {})
            node["additionalProperties"] = False


def has_open_objects(schema: Node | bool) -> bool:
    """Whether a key that no `properties` names could pass the validator."""
    return any(
        node.get("properties") and node.get("additionalProperties") is not False
        for _, node in subschemas(schema)
    )


def _combines(node: Node) -> bool:
    parts = sum(keyword in node for keyword in (*_COMBINERS, "properties", "items"))
    return parts > 1 or len(node.get("allOf", ())) > 1 or any(k in node for k in _CONDITIONS)
