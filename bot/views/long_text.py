"""Modals that show, page by page, what was too long for a card."""

from bot.notices.cards import Approval
from bot.notices.receipt import Receipt
from bot.views.blocks import Button, View, actions, button, context, labelled, modal, numbers, reveal_hidden
from bot.views.card_parts import answer_fields, argument_fields, changes
from bot.views.question_card import listed_options
from bot.views.receipt_text import receipt_fields

_PIECE_CHARS = 2800
# Keeps a page under Slack's 250 kB for a view even when every character is escaped.
_PAGE_CHARS = 18_000
_PIECES_PER_PAGE = 40


def arguments(approval: Approval, page: int) -> View:
    proposal = approval.proposal
    if proposal.kind == "question":
        fields = [("Question", reveal_hidden(proposal.question))]
        fields += [("Options", listed_options(approval))] * bool(proposal.options) + answer_fields(approval)
        return _paged("The question in full", fields, Button.SHOW_ALL, approval.id, page)
    fields = argument_fields(proposal)
    if proposal.facts:
        fields.append(("Notes", reveal_hidden("\n".join(proposal.facts))))
    if proposal.previous_arguments is not None:
        fields.append(("What changed", changes(proposal)))
    endings = {"Reason": approval.reason, "Outcome": approval.report}
    fields += [(name, reveal_hidden(text)) for name, text in endings.items() if text]
    return _paged(f"Revision {proposal.revision} in full", fields, Button.SHOW_ALL, approval.id, page)


def details(receipt: Receipt, page: int) -> View:
    return _paged("Details", receipt_fields(receipt), Button.DETAILS, receipt.run_id, page)


def _paged(title: str, fields: list[tuple[str, str]], action: Button, subject: int, page: int) -> View:
    pages = _pages(fields)
    page = min(page, len(pages) - 1)
    blocks = [labelled([piece]) for piece in pages[page]]
    if len(pages) > 1:
        following = (page + 1) % len(pages)
        blocks.append(context(f"Page {page + 1} of {len(pages)}"))
        blocks.append(
            actions(button("Next page" if following else "First page", action, numbers(subject, following)))
        )
    return modal(title, blocks)


def _pages(fields: list[tuple[str, str]]) -> list[list[tuple[str, str]]]:
    pages: list[list[tuple[str, str]]] = [[]]
    for name, text in fields:
        for start in range(0, len(text) or 1, _PIECE_CHARS):
            piece = (f"{name}, continued" if start else name, text[start : start + _PIECE_CHARS])
            used = sum(len(part) for held in [*pages[-1], piece] for part in held)
            if used > _PAGE_CHARS or len(pages[-1]) == _PIECES_PER_PAGE:
                pages.append([])
            pages[-1].append(piece)
    return pages
