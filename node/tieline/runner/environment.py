"""An agent's environment, built anew for each start: the owner's login shell, then the owner's file."""

import os
import subprocess
from collections.abc import Mapping

from dotenv.parser import parse_stream

from tieline import limits
from tieline.runner.faults import Failed, GaveUp

# All that is kept of the shell in which the owner put a project on call.
LOGIN = ("HOME", "USER", "LOGNAME", "SHELL", "PATH", "LANG", "LC_ALL", "TMPDIR", "TZ")
_START = "tieline-environment"


def login_of(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in LOGIN if variables.get(name)}


def build(login: Mapping[str, str], env_file: str) -> dict[str, str]:
    variables = _from_login_shell(login)
    # A login shell resets PATH, and skips the file in which tools such as nvm add to it.
    folders = f"{login.get('PATH', '')}:{variables.get('PATH', '')}".split(":")
    variables["PATH"] = ":".join(dict.fromkeys(folder for folder in folders if os.path.isabs(folder)))
    return variables | from_file(env_file)


def from_file(path: str) -> dict[str, str]:
    if not path:
        return {}
    try:
        with open(path, encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
    except OSError as error:
        raise GaveUp(f"The env file {path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise GaveUp(f"The env file {path} is not UTF-8 text.") from None
    for line in lines:
        if line.error or (line.key and line.value is None) or "\0" in line.original.string:
            # What is on the line may be a secret.
            raise GaveUp(f"Line {line.original.line} of the env file {path} is not NAME=VALUE.")
    return {line.key: line.value or "" for line in lines if line.key}


def _from_login_shell(login: Mapping[str, str]) -> dict[str, str]:
    shell = login.get("SHELL", "/bin/sh")
    try:
        done = subprocess.run(
            [shell, "-l", "-c", f"printf {_START}; /usr/bin/env -0"],
            env=login,
            cwd=login.get("HOME", "/"),
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=limits.LOGIN_TIME,
            start_new_session=True,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        raise Failed(f"The login shell {shell} did not give an environment: {error}.") from None
    _, found, listed = os.fsdecode(done.stdout).partition(_START)
    if not found:
        raise Failed(f"The login shell {shell} ended with status {done.returncode} before it ran a command.")
    pairs = (pair.partition("=") for pair in listed.split("\0"))
    return {name: value for name, equals, value in pairs if equals and name not in ("PWD", "OLDPWD", "_")}
