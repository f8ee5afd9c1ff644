"""Which files an MCP tool may send, and under what names it saves. Harnesses run these tools unasked."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Literal

InGit = Literal["tracked", "ignored", "neither"]

_SECRET = """
    .env .env.* .env-* *.env *.env.local .envrc .dev.vars
    *.pem *.key *.p8 *.p12 *.pfx *.ppk *.jks *.keystore *.kdbx *.keytab *.ovpn
    id_rsa* id_dsa* id_ecdsa* id_ed25519*
    .netrc .npmrc .pypirc .pgpass .my.cnf .htpasswd .git-credentials .vault-token kubeconfig *.kubeconfig
    *.tfstate *.tfstate.* *.tfvars *.tfvars.json *.secret *.secrets tieline.db*
    client_secret*.json service[-_]account*.json auth.json token.json
""".split()  # noqa: SIM905
_SECRET_STEMS = ("secret", "secrets", "credentials", "passwords")
_DATA_ENDINGS = ("", "json", "yaml", "yml", "toml", "ini", "cfg", "conf", "properties", "xml", "csv", "txt")
_SECRET_FOLDERS = {".git", ".ssh", ".aws", ".gnupg", ".kube", ".docker", ".secrets", ".tieline"}
_SAMPLES = (".example", ".sample", ".template", ".dist", ".pub")
# Programs load these from any folder that they come across.
_SELF_LOADING = ("claude*.md", "agents*.md", "gemini.md", "context.md", "skill.md", "conftest.py")


def attach_fault(parts: Sequence[str], in_git: InGit) -> str | None:
    """Why a file stays here. `parts` is its path from the seat's working folder."""
    if holds_secrets(parts):
        return "holds secrets, going by its name"
    if in_git != "tracked" and any(part.startswith(".") for part in parts):
        return "is hidden, and git does not track it"
    return None


def guests_may_read(in_git: InGit) -> bool:
    return in_git != "ignored"


def holds_secrets(parts: Sequence[str]) -> bool:
    *folders, name = (part.lower() for part in parts)
    if name.endswith(_SAMPLES):
        return False
    for suffix in ("~", ".bak", ".old", ".orig", ".backup"):
        name = name.removesuffix(suffix)
    pieces = name.lstrip(".").split(".")
    is_data = "".join(pieces[1:][-1:]) in _DATA_ENDINGS
    return (
        not _SECRET_FOLDERS.isdisjoint(folders)
        or any(fnmatchcase(name, pattern) for pattern in _SECRET)
        or (is_data and (pieces[0] in _SECRET_STEMS or "secrets" in folders))
    )


def inert(name: str) -> str:
    """The name under which no harness or test runner takes a saved file for its own."""
    return f"{name}.txt" if any(fnmatchcase(name.lower(), pattern) for pattern in _SELF_LOADING) else name
