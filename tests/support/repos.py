"""Real git repositories, made with none of this machine's settings."""

import os
import subprocess
from pathlib import Path

from tests.support.needs import need


class Repo:
    def __init__(self, path):
        self.path = Path(path)

    def __str__(self):
        return str(self.path)

    @classmethod
    def new(cls, path, *options, commits=1):
        Path(path).mkdir(parents=True, exist_ok=True)
        repo = cls(path)
        repo.git("init", "--quiet", "--initial-branch=main", *options)
        for n in range(commits):
            repo.commit(f"Start {n}", {"README": f"{path} {n}\n"})
        return repo

    def git(self, *args, given=None):
        env = {
            "HOME": os.devnull,
            "PATH": f"{os.path.dirname(need('git'))}:{os.defpath}",
            "GIT_CONFIG_NOSYSTEM": "1",
            **{f"GIT_{who}_NAME": "Test" for who in ("AUTHOR", "COMMITTER")},
            **{f"GIT_{who}_EMAIL": "test@example.com" for who in ("AUTHOR", "COMMITTER")},
        }
        command = ["git", "-c", "protocol.file.allow=always", *map(str, args)]
        done = subprocess.run(command, cwd=self.path, env=env, input=given, capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode(errors="replace").strip()

    def write(self, files):
        for name, content in files.items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_bytes(content if isinstance(content, bytes) else content.encode())

    def commit(self, subject, files=None):
        self.write(files or {f"{subject.split()[-1]}.txt": f"{subject}\n"})
        self.git("add", "--all")
        self.git("commit", "--quiet", "--message", subject)
        return self.head

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def clone(self, path, *options):
        """A clone that has no remote."""
        source = f"file://{self.path}" if options else self.path
        self.git("clone", "--quiet", *options, source, path)
        clone = Repo(path)
        clone.git("remote", "set-head", "origin", "--delete")
        clone.git("remote", "remove", "origin")
        return clone

    def files(self):
        """Every file, git's own included, with its content."""
        found = (path for path in self.path.rglob("*") if path.is_file())
        return {str(path.relative_to(self.path)): path.read_bytes() for path in found}
