"""Who may use the page.

A link is good once, and gives the browser two things. The cookie is out of any script's reach, but a browser
sends it to every port of 127.0.0.1, where an agent's development server may listen. The proof lies in the
page's own storage, which no other port shares. A request needs both.
"""

import hashlib
import hmac
import secrets
from contextlib import suppress

from starlette.requests import Request

from tieline.doors.node import Node
from tieline.errors import Unauthenticated, Unavailable
from tieline_proto import node_pb2 as api

LINK_LIFE = 600  # Seconds.
COOKIE_LIFE = 30 * 86_400
PROOF_HEADER = "x-tieline-proof"
_LINKS = 100  # Unused links that are remembered.


class Access:
    def __init__(self, node: Node) -> None:
        self._node, self._ctx = node, node.core.ctx
        self._secret: bytes = self._ctx.store.meta("page_secret") or secrets.token_bytes(32)
        self._links: dict[str, float] = {}
        # Two nodes on one machine share the browser's cookies, so each names its own.
        self.cookie = f"tieline_{self._sign('name')[:12]}"

    async def link(self, _: api.Empty) -> api.PageLink:
        key, store = secrets.token_urlsafe(24), self._ctx.store
        url = f"{self._node.url()}/open?key={key}"
        with suppress(Unavailable):  # With a full disk the page still opens, until the node stops.
            await store.write(lambda: store.set_meta("page_secret", self._secret))
        self._links = dict([*self._links.items(), (key, self._ctx.now() + LINK_LIFE)][-_LINKS:])
        return api.PageLink(url=url, port=self._node.port)

    def redeem(self, key: str) -> tuple[str, str] | None:
        """A cookie and its proof."""
        if self._links.pop(key, 0) < self._ctx.now():
            return None
        terms = f"{int(self._ctx.now()) + COOKIE_LIFE}.{secrets.token_hex(8)}"
        return f"{terms}.{self._sign(terms)}", self._sign(f"proof {terms}")

    def has_cookie(self, request: Request) -> bool:
        return bool(self._terms(request))

    def check(self, request: Request) -> None:
        terms = self._terms(request)
        if not (terms and self._is_signed(f"proof {terms}", request.headers.get(PROOF_HEADER, ""))):
            raise Unauthenticated("This browser is not signed in to the page. Run `tieline open`.")

    def _terms(self, request: Request) -> str:
        terms, _, signature = request.cookies.get(self.cookie, "").rpartition(".")
        ends = terms.partition(".")[0]
        is_good = self._is_signed(terms, signature) and ends.isdecimal() and int(ends) > self._ctx.now()
        return terms if is_good else ""

    def _is_signed(self, words: str, signature: str) -> bool:
        return hmac.compare_digest(self._sign(words).encode(), signature.encode())

    def _sign(self, words: str) -> str:
        return hmac.new(self._secret, words.encode(), hashlib.sha256).hexdigest()
