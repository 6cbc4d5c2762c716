"""Who may talk to the server, and what its pages may do."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_HOSTS = ("127.0.0.1", "localhost")


class Guard:
    """Every path starts with the token. A cookie would also go to whatever listens on the other ports."""

    def __init__(self, app: ASGIApp, token: str, ticket: str | None = None) -> None:
        """The path /`ticket` leads to the page once. Other users can read a browser's command line."""
        self._app, self._token, self._ticket = app, token, ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await self._choose(scope)(scope, receive, send_with_headers)

    def _choose(self, scope: Scope) -> ASGIApp:
        headers, key = Headers(scope=scope), scope["path"].removeprefix("/").partition("/")[0].encode()
        name, _, port = (host := headers.get("host", "")).partition(":")  # a tunnel may change the port
        is_local = name in _HOSTS and (port.isdecimal() or not port)
        if is_local and headers.get("origin") in (None, f"http://{host}"):
            if secrets.compare_digest(key, self._token.encode()):
                return self._app
            if self._ticket and secrets.compare_digest(key, self._ticket.encode()):
                self._ticket = None
                return RedirectResponse(f"/{self._token}/", 303)
        return PlainTextResponse("Open the whole address that fewlabel app printed.", 403)
