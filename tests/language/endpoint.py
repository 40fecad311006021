"""A scripted OpenAI-compatible server on loopback, and simulated players for it."""

import json
import re
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG = "hang"
"""A script returns this to leave a request unanswered."""
USAGE = {"prompt_tokens": 100, "completion_tokens": 10}
PRICES = {"input_price": 5000, "output_price": 50_000}
"""With ``USAGE``, each call costs exactly 1."""


def completion(content=None, *calls, finish="stop", usage=USAGE, **more):
    message = {"role": "assistant", "content": content, **more}
    if calls:
        message["tool_calls"] = [
            {"id": f"id{index}", "type": "function", "function": {"name": name, "arguments": args}}
            for index, (name, args) in enumerate(calls)
        ]
    return 200, {"choices": [{"message": message, "finish_reason": finish}], "usage": usage}


def answer(request, tool, /, **args):
    """This call, in the form that the request asks for."""
    if "tools" in request:
        return completion("I think so.", (tool.replace(".", "__"), json.dumps(args)))
    return completion(f"I think so.\n```json\n{json.dumps({'tool': tool, 'args': args})}\n```")


def hasty(request):
    """The scripted agent ``hasty``, working from the words alone."""
    seen = request["messages"][-1]["content"].rpartition("Steps left")[2]
    if "inbox has unread" in seen:
        return answer(request, "read")
    if "you can submit" in seen:
        return answer(request, "submit")
    return answer(request, "do", option=int(re.search(r"Option (\d): leads", seen)[1]))


def in_turn(*replies):
    waiting = list(replies)
    return lambda request: waiting.pop(0)


def refusal(request):
    """Why a strict endpoint would refuse this request, if it would."""
    named = [tool["function"] for tool in request.get("tools", ())]
    messages, open_calls = request["messages"], []
    roles = [message["role"] for message in messages]
    if roles[:2] != ["system", "user"] or ["assistant"] * len(roles[2::2]) != roles[2::2]:
        return "roles must alternate"
    for message in messages:
        if open_calls != [message[key] for key in message if key == "tool_call_id"]:
            return "a tool call and its result must be adjacent"
        calls = message.get("tool_calls", ())
        open_calls = [call["id"] for call in calls]
        named += [call["function"] for call in calls]
        if not (calls or message.get("content")):
            return "a message is empty"
    for function in named:
        if not re.fullmatch(r"[A-Za-z0-9_-]{1,64}", function["name"]):
            return "bad function name"
        try:
            json.loads(function.get("arguments", "{}"))
        except ValueError:
            return "bad arguments"
    return None


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self._send(200, {"data": self.server.models}, {})

    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append(request)
        self.server.keys.add(self.headers["Authorization"])
        problem = self.path.endswith("/chat/completions") and refusal(request)
        reply = (400, {"error": problem}) if problem else self.server.script(request)
        if reply == HANG:
            self.server.closing.wait()
            return
        self._send(*(*reply, {"retry-after-ms": "1"})[:3])

    def _send(self, status, body, headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        with suppress(ConnectionError):
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *arguments):
        pass


@contextmanager
def endpoint(script):
    """Yield a server whose ``script`` maps a request to (status, body[, headers])."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests, server.keys = script, [], set()
        server.models = []
        server.closing = threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield server
        finally:
            server.closing.set()
            server.shutdown()
