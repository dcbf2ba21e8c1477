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
        if node is schema:
            declares_its_keys = "properties" in node
        else:
            declares_its_keys = bool(node.get("properties"))
        if declares_its_keys and not any(keyword in node for keyword in _EXTRAS):
            for key in node.get("required", ()):
                node["properties"].setdefault(key, {})
            node["additionalProperties"] = False


def _combines(node: Node) -> bool:
    """Whether more than one subschema may describe the same value here."""
    if any(keyword in node for keyword in _CONDITIONS):
        return True
    parts = sum(keyword in node for keyword in (*_COMBINERS, "properties", "items"))
    return parts > 1 or len(node.get("allOf", ())) > 1
