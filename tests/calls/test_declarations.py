import pytest
from google.genai import types

import argguard

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]}
TYPED = types.Schema(type="OBJECT", properties={"city": types.Schema(type="STRING", min_length=2)})
WITH_TYPES = types.Tool(function_declarations=[{"name": "weather", "parameters": TYPED}])
WITH_JSON = types.FunctionDeclaration(name="weather", parameters_json_schema=SCHEMA)
LISTS = {
    "the SDK's objects": [WITH_TYPES],
    "its field names": [WITH_TYPES.model_dump(exclude_none=True)],
    "its objects in a dict": [{"function_declarations": [WITH_JSON]}],
    "its spelling on the wire": [{"functionDeclarations": [WITH_JSON.model_dump()]}],
    "built-in tools": [{"googleSearch": {}}, {"type": "web_search"}, WITH_JSON],
    "a declaration without a name": [{"parameters": SCHEMA}, WITH_JSON],
}


@pytest.mark.parametrize("tools", LISTS.values(), ids=list(LISTS))
def test_a_list_in_geminis_spelling(tools):
    good, bad = argguard.read_calls("[weather(city='Oslo'), weather(city=1)]", tools)

    assert (good.arguments, good.error) == ({"city": "Oslo"}, None)
    assert [p.code for p in bad.error.problems] == ["type"]


@pytest.mark.parametrize("broken", [{"type": "text"}, {"$ref": "#/nowhere"}, {"pattern": "("}, 5])
def test_a_broken_declaration_disables_only_its_tool(broken, caplog):
    tools = [{"name": "news", "parameters": broken}, WITH_JSON]
    news, weather = argguard.read_calls("[news(city='Oslo'), weather(city='Oslo')]", tools)

    assert (news.error.code, news.error.retryable, weather.error) == ("denied", False, None)
    assert 'cannot check calls to "news"' in caplog.text


def test_a_broken_option_still_raises():
    with pytest.raises(ValueError, match="repair"):
        argguard.read_calls("", [WITH_JSON], repair="maybe")
