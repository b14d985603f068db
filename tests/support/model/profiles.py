"""What each provider adds to a reply, and what it refuses. None was checked against the service."""

import hashlib
import json
import re
from itertools import pairwise


class Profile:
    """A server of no provider in particular."""

    model = "gpt-4o-mini"
    apis = ("chat", "responses", "messages")
    # Like several local servers, this one numbers the calls afresh in each reply.
    call_id = "call_{index}"
    refusal_status = 400
    limit_name = "max_tokens"
    """The field that limits a reply's length. Any other is refused or ignored."""

    def address(self, url):
        """The keys under `[model]` that reach this server."""
        return {"name": self.model, "base_url": url}

    def additions(self, written):
        return {}

    def objections(self, call, written):
        """`written` has this server's earlier replies, by the ids of their calls."""
        yield from ()

    def error_body(self, error):
        return {"error": error}


class ChatOnly(Profile):
    apis = ("chat",)
    call_id = "call_{reply}_{index}"


class OpenAI(Profile):
    model = "gpt-6-luna"
    apis = ("chat", "responses")
    call_id = "call_{reply}_{index}"
    limit_name = "max_output_tokens"

    def additions(self, written):
        item = {"type": "reasoning", "id": f"rs_{written.number}", "summary": []}
        item["encrypted_content"] = f"sealed-{written.number}"
        return {"opaque": item} if written.call.api == "responses" else {}

    def objections(self, call, written):
        body = call.body
        reasons = body.get("reasoning_effort", body.get("reasoning", {}).get("effort")) != "none"
        if call.api == "chat" and call.tools and reasons:
            yield (
                f"Function tools with reasoning_effort are not supported for {call.model} in "
                "/v1/chat/completions. To use function tools, use /v1/responses or set "
                "reasoning_effort to 'none'."
            )
        if "temperature" in body and reasons:
            yield "Unsupported parameter: 'temperature' is not supported with this model."
        if "max_tokens" in body:
            yield "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."
        items = body.get("input", ())
        for item in items:
            if (
                item["type"] == "function_call"
                and "id" in item
                and written[item["call_id"]].opaque not in items
            ):
                yield f"Item '{item['id']}' was provided without its required 'reasoning' item."


class Azure(OpenAI):
    model = "sample-deployment"


class Anthropic(Profile):
    model = "claude-sonnet-5"
    apis = ("messages",)
    call_id = "toolu_{reply}_{index}"

    def address(self, url):
        return {"name": self.model, "provider": "anthropic", "base_url": url.removesuffix("/v1")}

    def additions(self, written):
        signature = _signature(written.call.body, len(written.call.body["messages"]))
        return {"opaque": {"type": "thinking", "thinking": "Let me see.", "signature": signature}}

    def objections(self, call, written):
        body = call.body
        if "temperature" in body:
            yield "`temperature` is deprecated for this model."
        if json.dumps(body).count('"cache_control": {') > 4:
            yield "A maximum of 4 blocks with cache_control may be provided."
        if (choice := body.get("tool_choice", {})).get("type") == "tool" and choice["name"] not in call.tools:
            yield f"Tool '{choice['name']}' not found in provided tools."
        for position, message in enumerate(body["messages"]):
            blocks = [] if isinstance(message["content"], str) else message["content"]
            for block in blocks:
                if block["type"] == "text" and not block["text"].strip():
                    yield "Text content blocks must be non-empty."
                if block["type"] == "thinking" and block["signature"] != _signature(body, position):
                    yield "Invalid `signature` in `thinking` block: what came before it has changed."
                if block.get("id") in written and blocks[0] != written[block["id"]].opaque:
                    yield "Expected `thinking` or `redacted_thinking`, as it was returned."

    def error_body(self, error):
        return {"type": "error", "error": {"type": error["type"], "message": error["message"]}}


class AnthropicCompatible(ChatOnly):
    model = "claude-sonnet-5"

    def objections(self, call, written):
        if "temperature" in call.body:
            yield "`temperature` is deprecated for this model."


class Gemini(ChatOnly):
    model = "gemini-3-flash"

    def additions(self, written):
        return {
            "opaque_of_call": {"extra_content": {"google": {"thought_signature": f"signed-{written.number}"}}}
        }

    def objections(self, call, written):
        stand_in = {"google": {"thought_signature": "skip_thought_signature_validator"}}
        for message, own in _calling(call, written):
            if message["tool_calls"][0].get("extra_content") != (
                own.opaque_of_call["extra_content"] if own else stand_in
            ):
                yield "Function call is missing a thought_signature in functionCall parts."

    def error_body(self, error):
        return [{"error": {"message": error["message"], "status": "INVALID_ARGUMENT"}}]


class DeepSeek(ChatOnly):
    model = "deepseek-v4-flash"

    def additions(self, written):
        return {"opaque": {"reasoning_content": f"Musing {written.number}."}}

    def objections(self, call, written):
        for message, own in _calling(call, written):
            if "reasoning_content" not in message or (own and not own.opaque.items() <= message.items()):
                yield "The `reasoning_content` in the thinking mode must be passed back to the API."


class Qwen(ChatOnly):
    model = "qwen3-32b"

    def objections(self, call, written):
        if call.body.get("enable_thinking", True) and not call.body.get("stream"):
            yield "parameter.enable_thinking must be set to false for non-streaming calls"


class Mistral(ChatOnly):
    model = "mistral-medium-latest"
    call_id = "m{reply:04}{index:04}"
    refusal_status = 422

    def additions(self, written):
        return {"always_usage": True}

    def objections(self, call, written):
        known = {"model", "messages", "tools", "tool_choice", "temperature", "max_tokens", "stream"}
        unknown = call.body.keys() - known
        for message in call.messages:
            unknown |= message.keys() - {"role", "content", "tool_calls", "tool_call_id"}
            for made in message.get("tool_calls", ()):
                unknown |= made.keys() - {"id", "type", "function"}
                if not re.fullmatch("[a-zA-Z0-9]{9}", made["id"]):
                    yield f"Tool call id was {made['id']} but must be a-z, A-Z, 0-9, with a length of 9."
        if ("tool", "user") in pairwise(message["role"] for message in call.messages):
            yield "Unexpected role 'user' after role 'tool'"
        for name in sorted(unknown):
            yield f"Extra inputs are not permitted: {name}"

    def error_body(self, error):
        return {"object": "error", "message": {"detail": [{"msg": error["message"]}]}}


class OpenRouter(ChatOnly):
    model = "anthropic/claude-sonnet-5"

    def additions(self, written):
        return {
            "opaque": {
                "reasoning_details": [{"type": "reasoning.encrypted", "data": f"sealed-{written.number}"}]
            }
        }

    def objections(self, call, written):
        for message, own in _calling(call, written):
            if own and not own.opaque.items() <= message.items():
                yield "Provider returned error: reasoning_details must be preserved in each request."


class Ollama(ChatOnly):
    model = "llama3.1"
    call_id = "call_{index}"


class VLLM(ChatOnly):
    """Serving Qwen without a reasoning parser."""

    model = "Qwen/Qwen3-32B"
    call_id = "chatcmpl-tool-{reply}-{index}"

    def additions(self, written):
        return {"preamble": "Let me see.\n</think>\n\n"}

    def error_body(self, error):
        return {"object": "error", "message": error["message"], "type": "BadRequestError"}


def _calling(call, written):
    """Each message with calls, and the reply that it was, if this server wrote it."""
    return [(m, written.get(m["tool_calls"][0]["id"])) for m in call.messages if m.get("tool_calls")]


def _signature(body, position):
    before = json.dumps([body.get("system"), body.get("tools"), body["messages"][:position]], sort_keys=True)
    return hashlib.sha256(before.encode()).hexdigest()[:16]


PROFILES = {
    "openai": OpenAI(),
    "azure": Azure(),
    "anthropic": Anthropic(),
    "anthropic-compatible": AnthropicCompatible(),
    "gemini": Gemini(),
    "deepseek": DeepSeek(),
    "qwen": Qwen(),
    "mistral": Mistral(),
    "openrouter": OpenRouter(),
    "ollama": Ollama(),
    "vllm": VLLM(),
}
