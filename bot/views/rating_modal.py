"""The box that asks what was wrong with an answer."""

from typing import Any

from bot.views.blocks import Button, View, context, modal, numbers, plain

THANKS = "Thanks, I've noted your rating."


def reason_box(run_id: int) -> View:
    reason = {
        "type": "input",
        "block_id": "reason",
        "optional": True,
        "label": plain("What was wrong?"),
        "hint": plain("Whoever runs this bot can read it. To get a better answer now, reply in the thread."),
        "element": {"type": "plain_text_input", "action_id": "value", "multiline": True},
    }
    return modal(
        "Bad answer",
        [context(THANKS), reason],
        submit=plain("Send"),
        callback_id=Button.RATE.value,
        private_metadata=numbers(run_id),
    )


def reason_given(view: dict[str, Any]) -> str | None:
    return (view["state"]["values"]["reason"]["value"].get("value") or "").strip() or None
