"""Who may use the page.

A link is good once, and gives the browser two things. The cookie is out of any script's reach, but a browser
sends it to every port of 127.0.0.1, where an agent's development server may listen. The proof lies in the
page's own storage, which no other port shares. A request needs both.
"""

import secrets
from contextlib import suppress

from itsdangerous import BadSignature, Signer
from starlette.requests import Request

from tieline.doors.port import Port
from tieline.errors import Unauthenticated, Unavailable
from tieline.services.context import Context
from tieline_proto import node_pb2 as api

LINK_LIFE = 600  # Seconds.
COOKIE_LIFE = 30 * 86_400
PROOF_HEADER = "x-tieline-proof"
_LINKS = 100  # Unused links that are remembered.


class Access:
    def __init__(self, ctx: Context, port: Port) -> None:
        self._ctx, self._port = ctx, port
        self._use(self._ctx.store.meta("page_secret") or secrets.token_bytes(32))

    def _use(self, secret: bytes) -> None:
        self._secret = secret
        self._links: dict[str, float] = {}
        self._cookies, self._proofs = Signer(secret, "cookie"), Signer(secret, "proof")
        # Two nodes on one machine share the browser's cookies, so each names its own.
        self.cookie = f"tieline_{Signer(secret, 'name').get_signature('').hex()[:12]}"

    async def end_all(self) -> api.Done:
        secret, store = secrets.token_bytes(32), self._ctx.store
        await store.write(lambda: store.set_meta("page_secret", secret))
        self._use(secret)
        return api.Done(
            notices=["Every browser is signed out of this machine's page, and unused links are void."]
        )

    async def link(self, _: api.Empty) -> api.PageLink:
        key, store = secrets.token_urlsafe(24), self._ctx.store
        url = f"{self._port.url()}/open?key={key}"
        with suppress(Unavailable):  # With a full disk the page still opens, until the node stops.
            await store.write(lambda: store.set_meta("page_secret", self._secret))
        self._links = dict([*self._links.items(), (key, self._ctx.now() + LINK_LIFE)][-_LINKS:])
        site = self._ctx.settings.page_url
        return api.PageLink(
            url=url, port=self._port.number, public_url=f"{site}/open?key={key}" if site else None
        )

    def redeem(self, key: str) -> tuple[str, str] | None:
        """A cookie and its proof."""
        if self._links.pop(key, 0) < self._ctx.now():
            return None
        terms = f"{int(self._ctx.now()) + COOKIE_LIFE}.{secrets.token_hex(8)}"
        return self._cookies.sign(terms).decode(), self._proofs.get_signature(terms).decode()

    def has_cookie(self, request: Request) -> bool:
        return bool(self._terms(request))

    def check(self, request: Request) -> None:
        terms = self._terms(request)
        if not (terms and self._proofs.verify_signature(terms, request.headers.get(PROOF_HEADER, ""))):
            raise Unauthenticated("This browser is not signed in to the page. Run `tieline open`.")

    def _terms(self, request: Request) -> str:
        try:
            terms = self._cookies.unsign(request.cookies.get(self.cookie, "")).decode()
        except BadSignature:
            return ""
        return terms if int(terms.partition(".")[0]) > self._ctx.now() else ""
