"""The two pages that a person's browser visits: one before the server's own sign-in, and one after it."""

import hashlib
import json
import logging
import secrets
from dataclasses import dataclass
from html import escape

from aiohttp import web
from mcp.client.oauth import AuthorizationFailedError, OAuthError, PreRegistrationRequiredError
from yarl import URL

from bot.accounts.connections import START_PATH, Connections
from bot.accounts.oauth_client import CALLBACK_PATH
from bot.approvals import store as approvals
from bot.approvals.privately import LINK_LIFETIME, redeem_link
from bot.slack.directory import Directory

log = logging.getLogger(__name__)

_AGAIN = "To try again, click Connect on the card in the Slack thread."
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; frame-ancestors 'none'",
}
_PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{title}</title>
<style>
  body {{ font: 17px/1.5 system-ui, sans-serif; max-width: 32rem; margin: 15vh auto; padding: 0 1rem }}
  a {{ display: inline-block; padding: .6rem 1rem; border-radius: 6px; background: #007a5a; color: white;
       text-decoration: none }}
</style>
<h1>{title}</h1>
<p>{text}</p>
{link}
</html>
"""


@dataclass(frozen=True)
class SignInRoutes:
    connections: Connections
    directory: Directory

    def table(self) -> list[web.RouteDef]:
        return [
            web.get(START_PATH + r"{secret:[\w-]+}", self._start, allow_head=False),
            web.get(CALLBACK_PATH, self._finish, allow_head=False),
        ]

    async def _start(self, request: web.Request) -> web.Response:
        """The page names the Slack user, so that nobody connects their account for someone else unawares."""
        async with self.connections.pool.connection() as conn:
            card_id = await redeem_link(conn, request.match_info["secret"])
            card = await approvals.load(conn, card_id) if card_id else None
        sign_in = card.proposal.private if card and card.state == "pending" else None
        if not (card and sign_in and sign_in.server in self.connections.servers):
            return _page("This link has been used, or has expired", _AGAIN, status=410)
        await self.connections.tokens.delete_expired()
        person, server, session = card.requester, sign_in.server, secrets.token_urlsafe(32)
        try:
            auth = self.connections.auth(server, person)
            begun = await auth.start_authorization(session_id=session, additional_scopes=sign_in.scopes)
        except OAuthError as error:
            log.warning("could not begin a sign-in to %s: %s", server, error)
            is_setup = isinstance(error, PreRegistrationRequiredError)
            advice = "Ask whoever runs the bot to run threadtower doctor." if is_setup else _AGAIN
            return _page(f"{server} cannot be connected just now", f"{error}. {advice}", status=502)
        name = (await self.directory.names([person]))[person]
        response = _page(
            f"Connect {server}",
            f"The bot will use the account that you sign in to whenever {name} asks for it in Slack. "
            f"If you are not {name}, close this page.",
            link=begun.url,
        )
        response.set_cookie(
            _cookie_name(begun.state),
            self.connections.tokens.keys.encrypt(json.dumps([person, server, session])).rstrip("="),
            max_age=int(LINK_LIFETIME.total_seconds()),
            path=URL(self.connections.public_url).path.rstrip("/") + "/oauth/",
            secure=self.connections.public_url.startswith("https:"),
            httponly=True,
            samesite="Lax",
        )
        return response

    async def _finish(self, request: web.Request) -> web.Response:
        cookie = request.cookies.get(_cookie_name(request.query.get("state", "")), "")
        # The padding is left out of the cookie, where it would need quotes.
        browser = self.connections.tokens.keys.decrypt(cookie + "=" * (-len(cookie) % 4))
        person, server, session = json.loads(browser) if browser else ("", "", "")
        if server not in self.connections.servers:
            text = f"A sign-in must end in the browser that opened its link, within 30 minutes. {_AGAIN}"
            return _page("Nothing was connected", text, status=403)
        try:
            await self.connections.servers[server].app.finish_authorization(
                self.connections.public_url + request.raw_path, user_id=person, session_id=session
            )
        except OAuthError as error:
            log.warning("a sign-in to %s did not finish: %s", server, error)
            advice = (
                _AGAIN if isinstance(error, AuthorizationFailedError) else "Reload this page to try again."
            )
            why = "Access was denied" if error.reason == "access_denied" else error
            return _page(f"{server} was not connected", f"{why}. {advice}", status=400)
        await self.connections.signed_in(person, server)
        return _page(f"{server} is connected", "Your request goes on in Slack. You can close this page.")


def _cookie_name(state: str) -> str:
    """One cookie for each sign-in, since a browser may have several under way."""
    return "tower_sign_in_" + hashlib.sha256(state.encode(errors="replace")).hexdigest()[:16]


def _page(title: str, text: str, *, link: str = "", status: int = 200) -> web.Response:
    anchor = link and f'<a href="{escape(link)}">Continue to {escape(URL(link).host or "")}</a>'
    html = _PAGE.format(title=escape(title), text=escape(text), link=anchor)
    return web.Response(text=html, content_type="text/html", status=status, headers=_HEADERS)
