"""A plain TLS connection that sends nothing. It fetches a certificate, and finds out why a dial failed.

gRPC can pin only a whole certificate, and gives the cause of a failure only as prose.
"""

import base64
import http.client
import ipaddress
import socket
import ssl
import urllib.parse
import urllib.request
from contextlib import closing, suppress

from tieline_relay import limits
from tieline_relay.errors import Unreachable
from tieline_relay.net.addresses import Address


class WrongCertificate(Unreachable):
    """Something answers at the address, and it is not the listener that was there."""


def proxy_for(address: Address) -> str:
    proxies = urllib.request.getproxies()
    proxy = proxies.get("https", "")
    if not proxy or address.loopback or urllib.request.proxy_bypass(str(address)):
        return ""
    for exempt in proxies.get("no", "").split(","):
        with suppress(ValueError):  # urllib has matched the names, and knows nothing of ranges.
            if ipaddress.ip_address(address.host) in ipaddress.ip_network(exempt.strip(), strict=False):
                return ""
    return proxy if "://" in proxy else f"http://{proxy}"


def certificate_at(address: Address, proxy: str, authorities: bytes | None = None) -> bytes:
    """With `authorities`, in PEM, one of them must vouch for it. It blocks."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.set_alpn_protocols(["h2"])
    try:
        if authorities:
            context.load_verify_locations(cadata=authorities.decode("ascii", "ignore"))
        else:
            context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
        with closing(_connection(address, proxy, context)) as connection:
            connection.connect()
            return connection.sock.getpeercert(binary_form=True) or b""
    except ssl.SSLCertVerificationError as error:
        raise WrongCertificate("no trusted CA vouches for its certificate") from error
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise Unreachable(f"{_cause(error)}, through the proxy" if proxy else _cause(error)) from error


def _connection(address: Address, proxy: str, context: ssl.SSLContext) -> http.client.HTTPSConnection:
    via = urllib.parse.urlsplit(proxy)
    host, port = (via.hostname or "", via.port or 80) if proxy else (address.host, address.port)
    connection = http.client.HTTPSConnection(host, port, timeout=limits.DIAL_TIME, context=context)
    if proxy:
        login = urllib.parse.unquote(f"{via.username}:{via.password or ''}").encode()
        headers = {"Proxy-Authorization": f"Basic {base64.b64encode(login).decode()}"}
        connection.set_tunnel(address.host, address.port, headers if via.username else None)
    return connection


def _cause(error: Exception) -> str:
    match error:
        case socket.gaierror():
            return "its name does not resolve"
        case ssl.SSLEOFError():
            return "it hung up"
        case ssl.SSLError():
            return "it does not speak TLS"
        case OSError(strerror=str(words)):
            return words.lower()
    return "no answer"
