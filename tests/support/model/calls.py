"""A request as a script sees it, which is the same on every API."""

import json
import re
from dataclasses import dataclass, field
from functools import cached_property


@dataclass
class Call:
    """One request to the model."""

    body: dict
    size: int
    """Bytes on the wire."""
    api: str = "chat"
    """Or "responses", or "messages" for Anthropic's."""
    headers: dict = field(default_factory=dict)

    @property
    def model(self):
        return self.body["model"]

    @cached_property
    def messages(self):
        """In the shape of Chat Completions."""
        if self.api == "responses":
            return _from_responses(self.body["input"])
        return _from_anthropic(self.body) if self.api == "messages" else self.body["messages"]

    @property
    def system(self):
        return _text_of(self.messages[0]) if self.messages[0]["role"] in ("system", "developer") else ""

    @cached_property
    def agent(self):
        """The agent or team that is calling: "main" for the root, "summarizer" for a history summary."""
        match = re.match(r"You are ([\w-]+),", self.system)
        return match[1] if match else ""

    @cached_property
    def prompt(self):
        """The first user message: the thread and the request, or a specialist's task and material."""
        return next((_text_of(message) for message in self.messages if message["role"] == "user"), "")

    @property
    def text(self):
        """Everything that the model is shown, tools apart."""
        return "\n".join(map(_text_of, self.messages))

    @cached_property
    def request(self):
        """The person's own words in this turn."""
        return self._tagged("request")

    @cached_property
    def task(self):
        """What a specialist or sub-team was handed. Empty for the root."""
        return self._tagged("task")

    @property
    def results(self):
        """What this agent's tools or members have returned so far in this turn, oldest first."""
        texts = [(message["role"], _text_of(message)) for message in self.messages[2:]]
        return [text for role, text in texts if role == "tool" or text.startswith("<result")]

    @property
    def used(self):
        """The names of the tools or members that this agent has called so far in this turn."""
        return [call["function"]["name"] for m in self.messages for call in m.get("tool_calls") or ()]

    @property
    def tools(self):
        return [function["name"] for function in self.functions]

    @property
    def functions(self):
        """Each tool's `name`, `description` and `parameters`."""
        if self.api == "messages":
            return [tool | {"parameters": tool["input_schema"]} for tool in self.body.get("tools", ())]
        return [tool["function"] if self.api == "chat" else tool for tool in self.body.get("tools", ())]

    @property
    def may_call_tools(self):
        return bool(self.tools) and self.body.get("tool_choice") not in ("none", {"type": "none"})

    @property
    def images(self):
        parts = [part for m in self.messages if isinstance(m.get("content"), list) for part in m["content"]]
        return [part["image_url"]["url"] for part in parts if part["type"] == "image_url"]

    def _tagged(self, tag):
        found = re.findall(rf"<{tag}(?: [^\n]*)?>\n(.*?)\n</{tag}>", self.prompt, re.DOTALL)
        return found[-1] if found else ""


def _text_of(message):
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _from_responses(items):
    messages = []
    for item in items:
        if item["type"] == "function_call_output":
            messages.append({"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]})
        elif item["type"] == "function_call":
            if messages[-1]["role"] != "assistant":
                messages.append({"role": "assistant", "content": None})
            messages[-1].setdefault("tool_calls", []).append(
                _call(item["call_id"], item["name"], item["arguments"])
            )
        elif item["type"] == "message":
            messages.append({"role": item["role"], "content": _parts(item["content"])})
    return messages


def _from_anthropic(body):
    messages = [{"role": "system", "content": body["system"]}] if "system" in body else []
    for message in body["messages"]:
        blocks = [] if isinstance(message["content"], str) else message["content"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        calls = [_call(b["id"], b["name"], json.dumps(b["input"])) for b in blocks if b["type"] == "tool_use"]
        messages += [
            {"role": "tool", "tool_call_id": r["tool_use_id"], "content": r["content"]} for r in results
        ]
        if (content := _parts(message["content"])) or not results:
            messages.append(
                {"role": message["role"], "content": content} | ({"tool_calls": calls} if calls else {})
            )
    return messages


def _call(call_id, name, arguments):
    return {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}


def _parts(content):
    if isinstance(content, str):
        return content
    parts = []
    for part in content:
        if "text" in part:
            parts.append({"type": "text", "text": part["text"]})
        elif part["type"] in ("image", "input_image"):
            url = part.get("image_url") or "data:{media_type};base64,{data}".format(**part["source"])
            parts.append({"type": "image_url", "image_url": {"url": url}})
    return parts
