"""The playground's page. Content reaches the browser as trees of tags and text, never as HTML."""

from bot.playground.page.page_server import Page

__all__ = ["Page"]
