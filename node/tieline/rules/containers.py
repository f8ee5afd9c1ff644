"""How the node writes a path that lies in a container.

It is put below /dev/null, where no file can be. So whatever a container calls its folder, no code here can
open a file or run git there. The next part is the project whose socket the container has, and so a seat's
folder also says which socket may take it.
"""

import posixpath

_ROOT = "/dev/null/"


def held(project: str, path: str) -> str:
    return f"{_ROOT}{project}{posixpath.normpath('/' + path.lstrip('/'))}".removesuffix("/")


def of(folder: str) -> str:
    """The project whose container has the folder. Empty for a folder of this machine."""
    return folder.removeprefix(_ROOT).partition("/")[0] if folder.startswith(_ROOT) else ""


def beside(folder: str, path: str) -> str:
    """A path that a process in `folder` has named."""
    return held(project, posixpath.join(inside(folder), path)) if (project := of(folder)) else path


def session_key(folder: str, key: str) -> str:
    """A container's session ids are its own, so none of them can name a session outside."""
    mark = f"{held(project, '')} " if key and (project := of(folder)) else ""
    return mark + key.removeprefix(mark)


def session_id(key: str) -> str:
    """The id as its harness knows it."""
    return key.partition(" ")[2] if key.startswith(_ROOT) else key


def inside(path: str) -> str:
    """The path as its container knows it. Any other is left as it is."""
    return "/" + path.removeprefix(_ROOT).partition("/")[2] if path.startswith(_ROOT) else path
