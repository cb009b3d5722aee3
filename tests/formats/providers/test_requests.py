"""The readers of requests, which work on decoded JSON alone."""

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from callproof_formats import parts
from callproof_formats.providers import anthropic, gemini
from callproof_formats.providers.request import choice_name
from callproof_formats.registry import PROVIDERS

WORDS = (
    "type role content parts text name id call_id tool_calls function arguments output tools "
    "user assistant model tool tool_use tool_result function_call function_call_output mcp_call "
    "shell_call shell_call_output functionCall functionResponse response functionDeclarations "
    "parameters properties anyOf namespace user_input function_result"
)
words = st.sampled_from(WORDS.split())
values = st.recursive(
    st.none() | st.integers() | words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(words, inner, max_size=4),
    max_leaves=10,
)


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.fixed_dictionaries(
        {"type": words | values}, optional=dict.fromkeys(WORDS.split()[1:12], values)
    )
)
def test_any_shape_is_read_without_an_error(message):
    for form in PROVIDERS:
        found = form.read_message(message) + form.read_tools([message])
        assert all(isinstance(part, parts.Part) for part in found)


@pytest.mark.parametrize(
    ("arguments", "is_valid"),
    [
        ({"tags": ["a"], "owner": None, "type": 2}, True),
        ({"tags": ["a", "b"]}, False),
        ({"tags": [1]}, False),
        ({"owner": {}}, False),
    ],
)
def test_geminis_schema_becomes_json_schema(arguments, is_valid):
    schema = {
        "type": "OBJECT",
        "defs": {"Person": {"type": "OBJECT", "required": ["name"]}},
        "properties": {
            "tags": {"type": "ARRAY", "max_items": "1", "items": {"type": "STRING"}},
            "owner": {"ref": "#/defs/Person", "nullable": True},
            "type": {"type": "INTEGER", "format": "enum", "enum": ["1", "2"]},
        },
    }
    [tool] = gemini.read_tools([{"function_declarations": [{"name": "f", "parameters": schema}]}])

    assert jsonschema.Draft202012Validator(tool.schema).is_valid(arguments) == is_valid


def test_a_history_is_read_without_serialising_it(monkeypatch):
    monkeypatch.setattr(parts, "as_text", lambda value: pytest.fail("serialised"))
    arguments, rows = {"query": "all"}, [{"row": 1}]
    exchange = [
        {"role": "model", "parts": [{"functionCall": {"name": "f", "args": arguments}}]},
        {
            "role": "user",
            "parts": [{"functionResponse": {"name": "f", "response": {"result": rows}}}],
        },
    ]

    old, new = gemini.read_request({"contents": exchange * 2}).prompt.results

    assert (old.earlier, new.earlier) == (True, False)
    assert old.content is rows
    assert old.arguments is arguments


@pytest.mark.parametrize(
    ("fields", "is_error", "running"),
    [
        ({}, False, False),
        ({"is_error": True}, True, False),
        ({"status": "failed"}, True, False),
        ({"status": "running"}, False, True),
    ],
)
def test_anthropics_error_flags(fields, is_error, running):
    content = [{"type": "text", "text": "No"}, {"type": "image", "source": {}}]
    block = {"type": "tool_result", "tool_use_id": "a", "content": content, **fields}

    assert anthropic.read_message({"role": "user", "content": [block]}) == [
        parts.Result("a", "No", is_error=is_error, running=running)
    ]


@pytest.mark.parametrize(
    ("choice", "name"),
    [
        (None, None),
        ("required", "required"),
        ({"type": "any"}, "any"),
        ({"type": "tool", "name": "f"}, "f"),
        ({"type": "function", "function": {"name": "f"}}, "f"),
    ],
)
def test_tool_choice(choice, name):
    assert choice_name(choice) == name
