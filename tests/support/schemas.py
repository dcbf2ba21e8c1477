def obj(*required, **properties):
    """An object schema; a property may be given as the name of its type."""
    described = {k: {"type": v} if isinstance(v, str) else v for k, v in properties.items()}
    return {"type": "object", "properties": described, "required": list(required)}


def array(items):
    return {"type": "array", "items": {"type": items} if isinstance(items, str) else items}


NOTE = obj(
    title="string",
    body="string",
    count="integer",
    tags=array("string"),
    ids=array("integer"),
    unit={"enum": ["cm", "m", "light year"]},
    where=obj(region="string", year="integer"),
)
