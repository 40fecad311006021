"""OpenAI's Responses API, translated from and to the chat form that the rest of ``React`` uses."""

from typing import Any

_ITEMS = "reasoning_items"
"""The message field that carries a response's items, so that they go back as they came."""


def to_request(chat: dict[str, Any]) -> dict[str, Any]:
    # Nothing is stored at the endpoint, since we trim the history. So reasoning must come to us.
    body = {"store": False, "include": ["reasoning.encrypted_content"], **chat}
    body.pop("seed", None)
    body["input"] = [item for message in body.pop("messages") for item in _items(message)]
    if "tools" in body:  # Strict schemas can't have optional arguments.
        body["tools"] = [
            {"type": "function", "strict": False, **x["function"]} for x in chat["tools"]
        ]
    if "max_tokens" in body:
        body["max_output_tokens"] = body.pop("max_tokens")
    if "reasoning_effort" in body:
        body["reasoning"] = {"effort": body.pop("reasoning_effort"), **body.get("reasoning", {})}
    return body


def to_completion(response: dict[str, Any]) -> dict[str, Any]:
    output, usage = response["output"], response.get("usage") or {}
    calls = [
        {"id": item["call_id"], "item_id": item.get("id"), "function": item}
        for item in output
        if item["type"] == "function_call"
    ]
    others = [item for item in output if item["type"] != "function_call"]
    parts = [part for item in others if item["type"] == "message" for part in item["content"]]
    text = "".join(part.get("text") or part.get("refusal") or "" for part in parts)
    message = {"content": text, "tool_calls": calls}
    if summary := "\n".join(part["text"] for item in others for part in item.get("summary") or ()):
        message["reasoning"] = summary
    if calls or text.strip():  # Reasoning that leads to nothing is refused when it is sent back.
        message[_ITEMS] = others
    reason = (response.get("incomplete_details") or {}).get("reason", "")
    finish = "stop" if response.get("status", "completed") == "completed" else "error"
    finish = {"max_output_tokens": "length", "content_filter": reason}.get(reason, finish)
    counts = {
        "prompt_tokens": usage.get("input_tokens"),
        "completion_tokens": usage.get("output_tokens"),
    }
    return {"choices": [{"message": message, "finish_reason": finish}], "usage": counts}


def _items(message: dict[str, Any]) -> list[dict[str, Any]]:
    if message["role"] == "tool":
        result = {"call_id": message["tool_call_id"], "output": message["content"]}
        return [{"type": "function_call_output", **result}]
    if _ITEMS not in message:
        return [{"role": message["role"], "content": message["content"]}]
    return message[_ITEMS] + [
        {"type": "function_call", "call_id": call["id"], **call["function"]}
        | ({"id": call["item_id"]} if call["item_id"] else {})
        for call in message.get("tool_calls", ())
    ]
