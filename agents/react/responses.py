"""OpenAI's Responses API, translated from and to the chat form that the rest of ``React`` uses."""

from typing import Any

Json = dict[str, Any]

_ITEMS = "reasoning_items"
"""The message field that carries a response's items, so that they go back as they came."""


def to_request(chat: Json, encrypted: bool) -> Json:
    """A chat request as one for the Responses API.

    ``encrypted`` says whether the endpoint hands out encrypted reasoning and takes it back.
    """
    # Nothing is stored at the endpoint, since we trim the history. So reasoning must come to us.
    body = {"store": False, "include": ["reasoning.encrypted_content"], **chat}
    body.pop("seed", None)
    body["input"] = [item for message in body.pop("messages") for item in _items(message)]
    if not encrypted:
        del body["include"]
        body["input"] = _without_hidden_reasoning(body["input"])
    if "tools" in body:  # Strict schemas can't have optional arguments.
        body["tools"] = [
            {"type": "function", "strict": False, **tool["function"]} for tool in chat["tools"]
        ]
    if "max_tokens" in body:
        body["max_output_tokens"] = body.pop("max_tokens")
    if "reasoning_effort" in body:
        body["reasoning"] = {"effort": body.pop("reasoning_effort"), **body.get("reasoning", {})}
    return body


def to_completion(response: Json) -> Json:
    usage = response.get("usage") or {}
    choice = {"message": _message(response["output"]), "finish_reason": _finish_reason(response)}
    counts = {
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
    }
    return {"choices": [choice], "usage": counts}


def _message(output: list[Json]) -> Json:
    """A response's output items as one chat message: its text, tool calls and reasoning summary.

    The items that aren't calls are also kept whole, for `_items` to send back.
    """
    calls = []
    other_items = []
    text = ""
    summaries: list[str] = []
    for item in output:
        if item["type"] == "function_call":
            calls.append({"id": item["call_id"], "item_id": item.get("id"), "function": item})
            continue
        other_items.append(item)
        summaries += [part["text"] for part in item.get("summary") or ()]
        if item["type"] == "message":
            for part in item["content"]:
                text += part.get("text") or part.get("refusal") or ""
    message: Json = {"content": text, "tool_calls": calls}
    if summaries:
        message["reasoning"] = "\n".join(summaries)
    if calls or text.strip():  # Reasoning that leads to nothing is refused when it is sent back.
        message[_ITEMS] = other_items
    return message


def _finish_reason(response: Json) -> str:
    reason = (response.get("incomplete_details") or {}).get("reason")
    if reason == "max_output_tokens":
        return "length"
    if reason == "content_filter":
        return "content_filter"
    return "stop" if response.get("status", "completed") == "completed" else "error"


def _items(message: Json) -> list[Json]:
    """A chat message as the input items of a request."""
    if message["role"] == "tool":
        result = {"call_id": message["tool_call_id"], "output": message["content"]}
        return [{"type": "function_call_output", **result}]
    if _ITEMS not in message:
        return [{"role": message["role"], "content": message["content"]}]
    items = list(message[_ITEMS])
    for call in message.get("tool_calls", ()):
        item = {"type": "function_call", "call_id": call["id"], **call["function"]}
        if call["item_id"]:
            item["id"] = call["item_id"]
        items.append(item)
    return items


def _without_hidden_reasoning(items: list[Json]) -> list[Json]:
    """The items, less their ids and any reasoning that has no text.

    The endpoint would look those up, and find nothing.
    """
    kept = []
    for item in items:
        if item.get("type") == "function_call":
            kept.append({name: value for name, value in item.items() if name != "id"})
        elif item.get("type") == "message":
            kept.append({"role": "assistant", "content": _message([item])["content"]})
        elif item.get("type") != "reasoning" or item.get("content"):
            kept.append(item)
    return kept
