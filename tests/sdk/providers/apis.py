"""A small handwritten conversation in each HTTP API: ask, call `create_ticket`, answer."""

import asyncio
import json

from tests.sdk.providers import wire

QUESTION = "File a bug about the login page."
ANSWER = "I created ticket T-17."
TOOL = "create_ticket"
SCHEMA = {"type": "object", "properties": {"title": {"type": "string"}}, "required": ["title"]}
DECLARATION = {"name": TOOL, "description": "Creates a ticket.", "parameters": SCHEMA}
ARGUMENTS = {"title": "Login fails"}
CALL_ID = "call_0123456789abcdef"
RESULT = {"id": "T-17"}


def declared(more_tools):
    return [DECLARATION, *({"name": name} for name in more_tools)]


def function_tools(more_tools=()):
    return [{"type": "function", **each} for each in declared(more_tools)]


def halves(arguments):
    text = json.dumps(arguments)
    return text[:5], text[5:]


class Api:
    """Has requests (`ask`, `follow_up`) and responses (`call`, `answer`, and their streams)."""

    cut = 0
    """How many events of `call_stream` end in the middle of the arguments."""

    def __repr__(self):
        return type(self).__name__

    def send(self, request, *, stream=False, is_async=False, is_wrapped=True):
        """Returns the response, or all of its events."""

        async def read():
            response = await self.start(request, stream, True, is_wrapped)
            return [event async for event in response] if stream else response

        if is_async:
            return asyncio.run(read())
        response = self.start(request, stream, False, is_wrapped)
        return list(response) if stream else response

    def start(self, request, stream=True, is_async=False, is_wrapped=True):
        client = wire.client(self.sdk, is_async, is_wrapped)
        return self.resource(client, is_async).create(model="m", stream=stream, **request)


class Chat(Api):
    sdk, cut = "openai", 2

    def resource(self, client, is_async):
        return client.chat.completions

    def ask(self, *more_tools):
        tools = [{"type": "function", "function": each} for each in declared(more_tools)]
        return {"tools": tools, "messages": [{"role": "user", "content": QUESTION}]}

    def follow_up(self, result):
        request = self.ask()
        shown = {"role": "tool", "tool_call_id": CALL_ID, "content": json.dumps(result)}
        request["messages"] += [self.call()["choices"][0]["message"], shown]
        return request

    def call(self, arguments=ARGUMENTS, tool=TOOL):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        calls = [{"id": CALL_ID, "type": "function", "function": function}]
        return self.body({"tool_calls": calls}, "tool_calls")

    def answer(self):
        return self.body({"content": ANSWER}, "stop")

    def call_stream(self):
        opening = {"id": CALL_ID, "type": "function", "function": {"name": TOOL, "arguments": ""}}
        entries = [opening, *({"function": {"arguments": half}} for half in halves(ARGUMENTS))]
        deltas = [self.chunk({"tool_calls": [{"index": 0, **entry}]}) for entry in entries]
        return [*deltas, self.chunk({}, "tool_calls")]

    def answer_stream(self):
        texts = [self.chunk({"content": text}) for text in (ANSWER[:5], ANSWER[5:])]
        return [*texts, self.chunk({}, "stop")]

    def body(self, message, reason):
        choice = {"index": 0, "message": {"role": "assistant", **message}, "finish_reason": reason}
        return {"id": f"r-{reason}", "model": "m", "choices": [choice]}

    def chunk(self, delta, reason=None):
        choice = {"index": 0, "delta": {"role": "assistant", **delta}, "finish_reason": reason}
        return {"object": "chat.completion.chunk", "id": "", "model": "m", "choices": [choice]}


class Responses(Api):
    sdk, cut = "openai", 3

    def resource(self, client, is_async):
        return client.responses

    def ask(self, *more_tools):
        return {"tools": function_tools(more_tools), "input": QUESTION}

    def follow_up(self, result):
        shown = {"type": "function_call_output", "call_id": CALL_ID, "output": json.dumps(result)}
        return {**self.ask(), "input": [shown], "previous_response_id": "r-1"}

    def call(self, arguments=ARGUMENTS, tool=TOOL):
        item = {"type": "function_call", "id": "fc_1", "call_id": CALL_ID, "name": tool}
        return self.body("r-1", {**item, "arguments": json.dumps(arguments)})

    def answer(self):
        content = [{"type": "output_text", "text": ANSWER, "annotations": []}]
        return self.body("r-2", {"type": "message", "role": "assistant", "content": content})

    def call_stream(self):
        [item] = self.call()["output"]
        events = [
            ("output_item.added", {"item": {**item, "arguments": ""}}),
            *(("function_call_arguments.delta", {"delta": half}) for half in halves(ARGUMENTS)),
            ("function_call_arguments.done", {"arguments": item["arguments"]}),
            ("output_item.done", {"item": item}),
        ]
        return self.stream(self.call(), events, "fc_1")

    def answer_stream(self):
        return self.stream(self.answer(), [("output_text.delta", {"delta": ANSWER})], "msg_1")

    def body(self, response_id, *items, status="completed"):
        return {"id": response_id, "model": "m", "status": status, "output": list(items)}

    def stream(self, body, events, item_id):
        place = {"output_index": 0, "item_id": item_id}
        return [
            {"type": "response.created", "response": self.body(body["id"], status="in_progress")},
            *({"type": f"response.{name}", **place, **fields} for name, fields in events),
            {"type": "response.completed", "response": body},
        ]


class Anthropic(Api):
    sdk, cut = "anthropic", 3

    def resource(self, client, is_async):
        return client.messages

    def ask(self, *more_tools):
        tools = [{"name": TOOL, "description": "Creates a ticket.", "input_schema": SCHEMA}]
        tools += [{"name": name, "input_schema": {}} for name in more_tools]
        messages = [{"role": "user", "content": QUESTION}]
        return {"max_tokens": 99, "tools": tools, "messages": messages}

    def follow_up(self, result):
        request = self.ask()
        shown = {"type": "tool_result", "tool_use_id": CALL_ID, "content": json.dumps(result)}
        request["messages"] += [
            {"role": "assistant", "content": self.call()["content"]},
            {"role": "user", "content": [shown]},
        ]
        return request

    def call(self, arguments=ARGUMENTS, tool=TOOL):
        block = {"type": "tool_use", "id": CALL_ID, "name": tool, "input": arguments}
        return self.body([block], "tool_use")

    def answer(self):
        return self.body([{"type": "text", "text": ANSWER}], "end_turn")

    def call_stream(self):
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in halves(ARGUMENTS)]
        return self.stream(self.call({})["content"][0], deltas, "tool_use")

    def answer_stream(self):
        deltas = [{"type": "text_delta", "text": ANSWER}]
        return self.stream({"type": "text", "text": ""}, deltas, "end_turn")

    def body(self, content, reason):
        message = {"type": "message", "id": f"r-{reason}", "role": "assistant", "model": "m"}
        usage = {"input_tokens": 1, "output_tokens": 1}
        return {**message, "content": content, "stop_reason": reason, "usage": usage}

    def stream(self, block, deltas, reason):
        return [
            {"type": "message_start", "message": self.body([], None) | {"id": f"r-{reason}"}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            *({"type": "content_block_delta", "index": 0, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": 0},
            {
                "type": "message_delta",
                "delta": {"stop_reason": reason},
                "usage": {"output_tokens": 1},
            },
            {"type": "message_stop"},
        ]


class Gemini(Api):
    sdk, cut = "google", 2

    def start(self, request, stream=True, is_async=False, is_wrapped=True):
        client = wire.client(self.sdk, False, is_wrapped)
        models = client.aio.models if is_async else client.models
        generate = models.generate_content_stream if stream else models.generate_content
        return generate(model="m", **request)

    def ask(self, *more_tools):
        config = {"tools": [{"function_declarations": declared(more_tools)}]}
        return {"config": config, "contents": [{"role": "user", "parts": [{"text": QUESTION}]}]}

    def follow_up(self, result):
        request = self.ask()
        request["contents"] += [
            {"role": "model", "parts": [{"function_call": {"name": TOOL, "args": ARGUMENTS}}]},
            {"role": "user", "parts": [{"function_response": {"name": TOOL, "response": result}}]},
        ]
        return request

    def call(self, arguments=ARGUMENTS, tool=TOOL):
        return self.body({"functionCall": {"name": tool, "args": arguments}}, reason="STOP")

    def answer(self):
        return self.body({"text": ANSWER}, reason="STOP")

    def call_stream(self):
        values = [{"jsonPath": "$.title", "stringValue": text} for text in ("Login", " fails")]
        pieces = [{"name": TOOL}, *({"partialArgs": [value]} for value in values)]
        return [
            *(self.body({"functionCall": {**piece, "willContinue": True}}) for piece in pieces),
            self.body({"functionCall": {}}, reason="STOP"),
        ]

    def answer_stream(self):
        return [self.body({"text": ANSWER[:5]}), self.body({"text": ANSWER[5:]}, reason="STOP")]

    def body(self, *parts, reason=None):
        candidate = {"content": {"role": "model", "parts": list(parts)}, "finishReason": reason}
        return {"candidates": [candidate], "modelVersion": "m"}


class Interactions(Api):
    sdk, cut = "google", 3

    def start(self, request, stream=True, is_async=False, is_wrapped=True):
        client = wire.client(self.sdk, False, is_wrapped)
        interactions = (client.aio if is_async else client).interactions
        return interactions.create(model="m", stream=stream, **request)

    def ask(self, *more_tools):
        return {"tools": function_tools(more_tools), "input": QUESTION}

    def follow_up(self, result):
        shown = {"type": "function_result", "call_id": CALL_ID, "result": json.dumps(result)}
        return {**self.ask(), "input": [shown], "previous_interaction_id": "r-requires_action"}

    def call(self, arguments=ARGUMENTS, tool=TOOL):
        step = {"type": "function_call", "id": CALL_ID, "name": tool, "arguments": arguments}
        return self.body("requires_action", step)

    def answer(self):
        content = [{"type": "text", "text": ANSWER}]
        return self.body("completed", {"type": "model_output", "content": content})

    def call_stream(self):
        deltas = [{"type": "arguments_delta", "arguments": half} for half in halves(ARGUMENTS)]
        return self.stream(self.call({})["steps"][0], deltas, "requires_action")

    def answer_stream(self):
        return self.stream(
            {"type": "model_output"}, [{"type": "text", "text": ANSWER}], "completed"
        )

    def body(self, status, *steps):
        return {"id": f"r-{status}", "model": "m", "status": status, "steps": list(steps)}

    def stream(self, step, deltas, status):
        begun = self.body(status) | {"status": "in_progress"}
        return [
            {"event_type": "interaction.created", "interaction": begun},
            {"event_type": "step.start", "index": 0, "step": step},
            *({"event_type": "step.delta", "index": 0, "delta": delta} for delta in deltas),
            {"event_type": "step.stop", "index": 0},
            {"event_type": "interaction.completed", "interaction": self.body(status)},
        ]


CHAT, RESPONSES, ANTHROPIC, GEMINI, INTERACTIONS = APIS = (
    Chat(),
    Responses(),
    Anthropic(),
    Gemini(),
    Interactions(),
)


def events_of(recorder, kind):
    return [event for event in recorder.events if event["type"] == kind]


def finishes(recorder):
    return [event["finish"] for event in events_of(recorder, "model-output") if event["finish"]]


def findings(recorder):
    return [f"{anomaly['kind']}/{anomaly['reason']}" for anomaly in recorder.anomalies]


def states(recorder):
    return [(call["tool"], call["state"]) for call in recorder.calls]
