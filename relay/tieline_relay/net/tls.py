"""A listener's certificate."""

import ssl
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Self

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from tieline_relay.errors import Refused

PINNED_NAME = "tieline.invalid"


@dataclass(frozen=True, repr=False)
class Certificate:
    """A private key and its chain, in PEM. Diallers pin it unless a CA vouches for it."""

    key: bytes
    chain: bytes
    pinned: bool = True

    @classmethod
    def generate(cls) -> Self:
        """The pin is the only trust in it, so its dates are wide enough for any wrong clock."""
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, PINNED_NAME)])
        certificate = (
            x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number())
            .not_valid_before(datetime(1970, 1, 1, tzinfo=UTC))
            .not_valid_after(datetime(9999, 12, 31, tzinfo=UTC))
            .add_extension(x509.SubjectAlternativeName([x509.DNSName(PINNED_NAME)]), critical=False)
            .sign(key, hashes.SHA256())
        )
        pem = serialization.Encoding.PEM
        secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return cls(secret, certificate.public_bytes(pem))

    @classmethod
    def issued(cls, chain: Path, key: Path) -> Self:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, password="")
            return cls(key.read_bytes(), chain.read_bytes(), pinned=False)
        except OSError as error:
            raise Refused(
                f"Cannot use {chain} with {key}: {error.strerror}. Give a PEM certificate and its plain key."
            ) from error

    @property
    def published(self) -> bytes:
        """What goes in the roster."""
        return ssl.PEM_cert_to_DER_cert(self.chain.decode()) if self.pinned else b""
