"""The box that asks what was wrong with an answer."""

from bot.views.blocks import Button, View, context, modal, numbers, plain, text_input

THANKS = "Thanks, I've noted your rating."


def reason_box(run_id: int) -> View:
    hint = plain("Whoever runs this bot can read it. To get a better answer now, reply in the thread.")
    reason = text_input("reason", "What was wrong?") | {"optional": True, "hint": hint}
    return modal(
        "Bad answer",
        [context(THANKS), reason],
        submit=plain("Send"),
        callback_id=Button.RATE.value,
        private_metadata=numbers(run_id),
    )
