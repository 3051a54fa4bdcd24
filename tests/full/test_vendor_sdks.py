"""The vendors' own SDKs accept the loopback server's replies, and send what we send."""

import json

import anthropic
import openai
import pytest
from google import genai
from support.api_server import Said
from support.helpers import KEY, TRACK

from neurarch_bench.common.chat import Message
from neurarch_bench.providers.base import Settings, ToolResults
from neurarch_bench.providers.batches import BatchRequest, batch_api
from neurarch_bench.providers.factory import Access, make_provider

TOOL = TRACK.tool
OPENING = [Message("system", "rules"), Message("user", "task")]
SYSTEM = [{"type": "text", "text": "rules", "cache_control": {"type": "ephemeral"}}]


@pytest.fixture(autouse=True)
def scripted(server):
    server.answer = lambda r: (
        Said("final words") if r.tool_answers else Said("trying", calls=({"actions": []},))
    )


def provider_for(spec, stream=False):
    settings = Settings(max_tokens=99, reasoning_effort="low")
    return make_provider(spec, settings, 5, None, access=Access(stream=stream))


def ours(server, spec):
    """The request that ends a round of tool use."""
    provider = provider_for(spec)
    reply = provider.complete(OPENING, [TOOL])
    results = ToolResults(((reply.calls[0], "it fails"),))
    assert provider.complete([*OPENING, reply, results], [TOOL]).text == "final words"
    return server.requests[-1]


def assert_alike(mine, theirs, *headers):
    assert mine is not theirs and (mine.path, mine.body) == (theirs.path, theirs.body)
    assert [mine.headers[name] for name in headers] == [theirs.headers[name] for name in headers]


def test_anthropic(server):
    client = anthropic.Anthropic(api_key=KEY, base_url=server.base_url("claude"))
    tool = {"name": TOOL.name, "description": TOOL.description, "input_schema": TOOL.schema}
    fixed = {
        "model": "m",
        "max_tokens": 99,
        "system": SYSTEM,
        "tools": [tool],
        "output_config": {"effort": "low"},
    }
    messages = [{"role": "user", "content": "task"}]
    first = client.messages.create(messages=messages, **fixed)
    anthropic.types.Message.model_validate(first.to_dict())
    result = {"type": "tool_result", "tool_use_id": first.content[-1].id, "content": "it fails"}
    messages += [
        {"role": "assistant", "content": first.content},
        {"role": "user", "content": [result]},
    ]
    assert client.messages.create(messages=messages, **fixed).stop_reason == "end_turn"
    theirs = server.requests[-1]
    assert_alike(ours(server, "claude:m"), theirs, "authorization", "anthropic-version")


def test_openai_chat(server):
    client = openai.OpenAI(api_key=KEY, base_url=server.base_url("openai"))
    function = {"name": TOOL.name, "description": TOOL.description, "parameters": TOOL.schema}
    fixed = {
        "model": "m",
        "max_completion_tokens": 99,
        "reasoning_effort": "low",
        "tools": [{"type": "function", "function": function}],
    }
    messages = [message._asdict() for message in OPENING]
    first = client.chat.completions.create(messages=messages, **fixed)
    said = openai.types.chat.ChatCompletion.model_validate(first.to_dict()).choices[0].message
    messages += [
        said,
        {"role": "tool", "tool_call_id": said.tool_calls[0].id, "content": "it fails"},
    ]
    assert (
        client.chat.completions.create(messages=messages, **fixed).choices[0].message.content
        == "final words"
    )
    theirs = server.requests[-1]
    assert_alike(ours(server, "openai:m"), theirs, "authorization")


def test_openai_responses(server):
    client = openai.OpenAI(api_key=KEY, base_url=server.base_url("openai"))
    tool = {
        "type": "function",
        "name": TOOL.name,
        "description": TOOL.description,
        "parameters": TOOL.schema,
        "strict": False,
    }
    fixed = {
        "model": "gpt-6",
        "prompt_cache_key": "neurarch-bench",
        "max_output_tokens": 99,
        "reasoning": {"effort": "low"},
        "tools": [tool],
    }
    fixed |= {"store": False, "include": ["reasoning.encrypted_content"]}
    rules = {"type": "input_text", "text": "rules", "prompt_cache_breakpoint": {"mode": "explicit"}}
    items = [{"role": "developer", "content": [rules]}, {"role": "user", "content": "task"}]
    first = client.responses.create(input=items, **fixed)
    openai.types.responses.Response.model_validate(first.to_dict())
    items += [
        *first.output,
        {"type": "function_call_output", "call_id": first.output[-1].call_id, "output": "it fails"},
    ]
    assert client.responses.create(input=items, **fixed).output_text == "final words"
    theirs = server.requests[-1]
    assert_alike(ours(server, "openai:gpt-6"), theirs, "authorization")


def folded(value):
    """The API takes either case of a field's name, and the SDK sends some of each."""
    if isinstance(value, dict):
        return {key.replace("_", "").lower(): folded(item) for key, item in value.items()}
    return [folded(item) for item in value] if isinstance(value, list) else value


def test_gemini(server):
    types = genai.types
    client = genai.Client(
        api_key=KEY, http_options={"base_url": server.base_url("gemini"), "api_version": "v1beta"}
    )
    function = types.FunctionDeclaration(
        name=TOOL.name, description=TOOL.description, parameters_json_schema=TOOL.schema
    )
    config = types.GenerateContentConfig(
        system_instruction=types.Content(parts=[types.Part(text="rules")]),
        max_output_tokens=99,
        thinking_config=types.ThinkingConfig(thinking_level="LOW"),
        tools=[types.Tool(function_declarations=[function])],
    )
    contents = [types.UserContent("task")]
    first = client.models.generate_content(model="m", contents=contents, config=config)
    (asked,) = first.function_calls
    result = types.FunctionResponse(id=asked.id, name=asked.name, response={"output": "it fails"})
    contents += [
        first.candidates[0].content,
        types.UserContent(types.Part(function_response=result)),
    ]
    assert (
        client.models.generate_content(model="m", contents=contents, config=config).text
        == "final words"
    )
    theirs, mine = server.requests[-1], ours(server, "gemini:m")
    assert_alike(
        mine._replace(body=folded(mine.body)),
        theirs._replace(body=folded(theirs.body)),
        "x-goog-api-key",
    )


def streamed(server, spec):
    """Our first reply, and the last request, which the SDK is then to repeat."""
    reply = provider_for(spec, stream=True).complete(OPENING, [TOOL])
    sent = server.requests[-1]
    return reply, sent, {key: value for key, value in sent.body.items() if key != "stream"}


def test_anthropic_stream(server):
    reply, sent, fields = streamed(server, "claude:m")
    client = anthropic.Anthropic(api_key=KEY, base_url=server.base_url("claude"))
    with client.messages.stream(**fields) as stream:
        theirs = stream.get_final_message()
    assert reply.raw == [block.model_dump(exclude_none=True) for block in theirs.content]
    assert reply.usage.output == theirs.usage.output_tokens
    assert_alike(sent, server.requests[-1])


def test_openai_chat_stream(server):
    from openai.lib.streaming.chat import ChatCompletionStreamState

    reply, sent, fields = streamed(server, "openai:m")
    client = openai.OpenAI(api_key=KEY, base_url=server.base_url("openai"))
    state = ChatCompletionStreamState()
    for chunk in client.chat.completions.create(stream=True, **fields):
        state.handle_chunk(openai.types.chat.ChatCompletionChunk.model_validate(chunk.to_dict()))
    theirs = state.get_final_completion()
    message = theirs.choices[0].message
    (call,) = message.tool_calls
    assert reply.calls == ((call.id, call.function.name, call.function.arguments),)
    assert (reply.text, reply.usage.output) == (message.content, theirs.usage.completion_tokens)
    assert_alike(sent, server.requests[-1])


def test_openai_responses_stream(server):
    reply, sent, fields = streamed(server, "openai:gpt-6")
    client = openai.OpenAI(api_key=KEY, base_url=server.base_url("openai"))
    with client.responses.stream(**fields) as stream:
        assert stream.get_final_response().output_text == reply.text
    assert_alike(sent, server.requests[-1])


def test_gemini_stream(server):
    reply, sent, _ = streamed(server, "gemini:m")
    options = {"base_url": server.base_url("gemini"), "api_version": "v1beta"}
    client = genai.Client(api_key=KEY, http_options=options)
    chunks = list(client.models.generate_content_stream(model="m", contents="task"))
    assert "".join(chunk.text or "" for chunk in chunks) == reply.text
    assert sent.path == server.requests[-1].path


def our_batch(server, spec):
    server.batches.polls = 0
    api, asked = batch_api(provider_for(spec)), BatchRequest(OPENING, ())
    name = api.create("t", {"t-1": asked})
    return name, api.reply(api.outcomes(name)["t-1"], asked), server.batches.sent[0]


def test_anthropic_batch(server):
    name, reply, sent = our_batch(server, "claude:m")
    client = anthropic.Anthropic(api_key=KEY, base_url=server.base_url("claude")).messages.batches
    anthropic.types.messages.MessageBatch.model_validate(client.retrieve(name).to_dict())
    (result,) = client.results(name)
    assert [block.to_dict() for block in result.result.message.content] == reply.raw
    again = client.create(**sent["body"])
    assert [batch.id for batch in client.list(limit=100)] == [again.id, name]
    assert [server.batches.sent[1][key] for key in ("url", "body")] == [sent["url"], sent["body"]]


def test_openai_batch(server):
    name, reply, sent = our_batch(server, "openai:m")
    client = openai.OpenAI(api_key=KEY, base_url=server.base_url("openai"))
    batch = openai.types.Batch.model_validate(client.batches.retrieve(name).to_dict())
    line = json.loads(client.files.content(batch.output_file_id).text)
    assert line["response"]["body"]["choices"][0]["message"]["content"] == reply.text
    lines = server.batches.files[batch.input_file_id]
    file = client.files.create(file=("t.jsonl", lines.encode()), purpose="batch")
    assert server.batches.files[file.id] == lines
    client.batches.create(**sent["body"])
    assert [server.batches.sent[1][key] for key in ("url", "body")] == [sent["url"], sent["body"]]
