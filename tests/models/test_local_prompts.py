"""The grammar and the chat template of a local model, which need no weights."""

import itertools
import json

import jinja2
import llguidance
import pytest

from agentkit import tool
from agentkit.errors import ModelError
from agentkit.models import Message, ToolCall, ToolSpec
from agentkit.models.local.grammar import write_grammar
from agentkit.models.local.template import Template
from agentkit.models.text_calls import PLAIN, Syntax

TAGGED = Syntax('<call>{"name": "', '", "arguments": ', '}</call>\n<call>{"name": "', "}</call>")
BARE = Syntax('{"name": "', '", "parameters": ', "", "}")
HEAT = ToolCall("book", {"film": "Heat", "seats": [1, 2]})
ASK = [Message("system", "Be kind."), Message("user", "Book it.")]


@tool
def book(film: str, seats: list[int]) -> None:
    """Book seats."""


def allows(text, syntax=PLAIN, tools=(book.spec,), output=None, **options):
    grammar = write_grammar(syntax, tools, output, {}, **options)
    matcher = llguidance.LLMatcher(llguidance.LLTokenizer("byte"), grammar, log_level=0)
    assert not matcher.is_error(), matcher.get_error()
    return matcher.consume_tokens(list(text.encode())) and matcher.is_accepting()


@pytest.mark.parametrize("syntax", [PLAIN, TAGGED, BARE])
@pytest.mark.parametrize(
    ("call", "allowed"),
    [
        (HEAT, True),
        (ToolCall("cook", HEAT.arguments), False),
        (ToolCall("book", {"film": "Heat"}), False),
        (ToolCall("book", {"film": 7, "seats": []}), False),
        (ToolCall("book", HEAT.arguments | {"row": 3}), False),
    ],
)
def test_only_valid_calls_are_allowed(syntax, call, allowed):
    assert allows(syntax.write([call]), syntax) == allowed
    assert allows(syntax.write([HEAT, call]), syntax) == (allowed and syntax is not BARE)


def test_words_are_allowed_where_the_syntax_has_room_for_them():
    assert allows("Answer: One.\nTwo.") and not allows("Sure!")
    assert allows("Sure!", TAGGED) and allows("Sure! " + TAGGED.write([HEAT]), TAGGED)
    assert not allows(PLAIN.write([HEAT]), tools=[])


def test_typed_output_is_the_only_answer():
    output = {"type": "array", "items": {"type": "integer"}}
    assert allows("[1]", None, [], output) and not allows("One", None, [], output)
    assert allows("Answer: [1]", output=output) and allows(PLAIN.write([HEAT]), output=output)
    assert not allows("Answer: One", output=output)


def test_a_thought_may_come_first():
    call = PLAIN.write([HEAT])
    assert allows(f"<think>hm</think>\n\n{call}", may_think=True) and allows(call, may_think=True)
    assert allows(f"hm</think>{call}", is_thinking=True) and not allows(call, is_thinking=True)
    assert not allows(f"<think>hm</think>{call}")


@pytest.mark.parametrize(
    "hard",
    [
        {"type": "string", "pattern": "^(?=x).*$"},
        {"type": "string", "format": "path"},
        {"not": {"type": "null"}},
        {"oneOf": [{"type": "string"}, {"type": "string", "minLength": 9}]},
        {"$ref": "#/$defs/missing"},
        {"type": "text"},
    ],
)
def test_what_cannot_be_enforced_leaves_the_rest_enforced(hard):
    schema = {"type": "object", "properties": {"a": hard, "n": {"type": "integer"}}, "required": ["a", "n"]}
    tools = [ToolSpec("odd", "", schema), book.spec]
    assert allows(PLAIN.write([ToolCall("odd", {"a": "x", "n": 1})]), tools=tools)
    assert not allows(PLAIN.write([ToolCall("odd", {"a": "x", "n": "1"})]), tools=tools)


def template(call, rule=""):
    """A chat template that lists its tools, applies `rule` to each message `m`, and writes each `call`."""
    source = (
        "{% if tools %}{{ json(tools) }}{% endif %}{% for m in messages %}"
        + rule
        + "[{{ m.role }}]{{ m.content }}"
        "{% for c in m.tool_calls %}" + call + "{% endfor %}<end>{% endfor %}"
    )

    def render(chat, **options):
        return jinja2.Template(source).render(messages=chat, json=json.dumps, **options)

    return Template(render, ["<end>"])


def test_a_templates_own_way_of_calling_is_found_and_used():
    own = template("{{ '\n' if not loop.first }}<call>{{ json(c.function) }}</call>")
    prompt = own.write(ASK, [book.spec], None)
    assert prompt.syntax == TAGGED and not prompt.for_calls
    assert json.dumps(book.spec.parameters) in prompt.text and "Answer:" not in prompt.text


def test_a_template_that_takes_one_call_a_turn_gets_one():
    call = '{"name": "{{ c.function.name }}", "parameters": {{ json(c.function.arguments) }}}'
    assert template(call, "{{ refuse() if m.tool_calls | length > 1 }}").syntax == BARE


@pytest.mark.parametrize("call", ["", "{{ c.function.name }}({{ c.function.arguments }})", "{{ json(c) }}"])
def test_other_templates_get_plain_text(call):
    prompt = template(call).write(ASK, [book.spec], None)
    assert prompt.syntax == PLAIN and "book(film, seats)" in prompt.text and "<tools>" in prompt.for_calls


def test_a_template_with_no_system_turn_still_gets_the_instructions():
    strict = template("", "{{ refuse() if m.role == 'system' }}")
    assert strict.write(ASK, [], None).text == "[user]Be kind.\n\nBook it.<end>"


def test_a_template_that_refuses_says_so():
    with pytest.raises(ModelError, match="chat template refused"):
        template("", "{{ refuse() }}").write(ASK, [], None)


@pytest.mark.parametrize("required", [[], ["a"], ["a", "c"], ["a", "b", "c"]])
def test_arguments_come_in_any_order_but_once_each_and_with_all_that_are_required(required):
    properties = {"a": {"type": "integer"}, "b": {"$ref": "#/$defs/N"}, "c": True}
    schema = {"type": "object", "properties": properties, "required": required, "$defs": {"N": {"const": 1}}}
    for keys in (keys for count in range(4) for keys in itertools.product("abc", repeat=count)):
        arguments = ", ".join(f'"{key}": 1' for key in keys)
        text = f"{PLAIN.opening}f{PLAIN.middle}{{{arguments}}}{PLAIN.closing}"
        is_valid = len(set(keys)) == len(keys) and set(required) <= set(keys)
        assert allows(text, tools=[ToolSpec("f", "", schema)]) == is_valid


@pytest.mark.parametrize("count", [0, 1, 20, 21, 100])
def test_a_tool_may_have_any_number_of_arguments(count):
    arguments = {f"é{n}": n for n in range(count)}
    schema = {"type": "object", "properties": {key: {} for key in arguments}, "required": list(arguments)}
    assert allows(PLAIN.write([ToolCall("f", arguments)]), tools=[ToolSpec("f", "", schema)])
