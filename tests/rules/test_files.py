import pytest

from tieline.rules import files

SECRET = """prod.env .env .env.production PROD.ENV prod.env.bak tls/server.key id_ed25519 deploy/secrets.yaml
    credentials credentials.prod.json secrets/db.txt terraform.tfstate .npmrc .git/config .aws/config"""
PLAIN = """.env.example id_ed25519.pub src/secrets.py secrets/rotate.go env.py keys.md notes.txt
    .github/workflows/ci.yml .gitignore"""


@pytest.mark.parametrize("path", SECRET.split())
def test_a_file_of_secrets_stays_even_if_it_is_tracked(path):
    assert "secrets" in files.attach_fault(path.split("/"), "tracked")


@pytest.mark.parametrize("path", PLAIN.split())
def test_any_other_tracked_file_goes_and_a_hidden_one_only_if_it_is_tracked(path):
    assert files.attach_fault(path.split("/"), "tracked") is None
    assert bool(files.attach_fault(path.split("/"), "neither")) == path.startswith(".")
