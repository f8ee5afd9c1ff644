"""The local back end, with the real model in its real worker process."""

import asyncio
import shutil
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest
import uvloop

from tieline.services.wake.triage import Triage, local
from tieline.services.wake.triage.embedding import Embedder
from tieline.services.wake.triage.judge import MAX_TEXT_CHARS, Judge
from tieline.services.wake.triage.model import locate
from tieline.settings import Settings

pytestmark = pytest.mark.usefixtures("bare_environment")

SEATS = {"app#login": "the sign-in form and password reset", "app#ops": "nightly PostgreSQL backups"}
LOGIN = "The password reset link gives a 404."
BACKUP = "Last night's PostgreSQL backup is empty."


class Rig:
    def __init__(self, model):
        self.settings = Settings(triage="local", triage_model=str(model), triage_timeout=60)
        self.triage = Triage(lambda: self.settings)

    def change(self, **changes):
        self.settings = replace(self.settings, **changes)

    def workers(self):
        return [child for child in psutil.Process().children() if local.WORKER in arguments(child)]

    async def weigh(self, text):
        return await self.triage.rule_out(text, SEATS)

    def run(self, story):
        async def main():
            try:
                await story(self)
            finally:
                await self.triage.close()

        uvloop.run(main())
        assert not self.workers()


def arguments(process):
    try:
        return process.cmdline()
    except psutil.Error:
        return []


def test_entries_weighed_at_once_each_get_their_own_answer_from_one_worker(model):
    async def story(rig):
        answers = await asyncio.gather(*map(rig.weigh, [LOGIN, BACKUP] * 5))
        assert answers == [{"app#ops"}, {"app#login"}] * 5
        assert len(rig.workers()) == 1
        rig.change(triage="off")
        await rig.triage.reload()
        assert not rig.workers()

    Rig(model).run(story)


def test_a_late_answer_is_not_taken_for_the_next_entrys_and_a_hung_worker_is_replaced(model, monkeypatch):
    async def time_out(rig):
        (worker,) = rig.workers()
        worker.suspend()
        rig.change(triage_timeout=0.2)
        assert await rig.weigh(LOGIN) == set()
        assert "no answer" in rig.triage.last_fault.message
        rig.change(triage_timeout=60)
        return worker

    async def story(rig):
        await rig.weigh(LOGIN)
        slow = await time_out(rig)
        slow.resume()
        assert await rig.weigh(BACKUP) == {"app#login"}
        assert rig.workers() == [slow]
        hung = await time_out(rig)
        monkeypatch.setattr(local, "HUNG_SECONDS", 0)
        assert await rig.weigh(BACKUP) == {"app#login"}
        assert not hung.is_running()

    Rig(model).run(story)


def test_a_crash_wakes_everyone_and_the_next_entry_gets_a_new_worker(model):
    async def story(rig):
        await rig.weigh(LOGIN)
        (worker,) = rig.workers()
        worker.suspend()
        asyncio.get_running_loop().call_later(0.1, worker.kill)
        assert await rig.weigh(LOGIN) == set()
        assert "status -9" in rig.triage.last_fault.message
        assert await rig.weigh(LOGIN) == {"app#ops"}

    Rig(model).run(story)


def test_a_missing_or_damaged_model_wakes_everyone_until_it_is_mended(model, tmp_path):
    folder, files = tmp_path / "my model", locate(model)

    async def fails(rig, cause):
        assert await rig.weigh(LOGIN) == set()
        assert cause in rig.triage.last_fault.message

    async def story(rig):
        await fails(rig, "does not exist")
        folder.mkdir()
        await fails(rig, "lacks tokenizer.json")
        shutil.copy(files.tokenizer, folder / "tokenizer.json")
        (folder / "model.onnx").write_text("half a download")
        await fails(rig, "cannot load the model")
        (folder / "model.onnx").unlink()
        (folder / "model.onnx").symlink_to(files.weights)
        assert await rig.weigh(LOGIN) == {"app#ops"}

    Rig(folder).run(story)


def test_the_node_does_not_download_a_model():
    async def story(rig):
        assert await rig.weigh(LOGIN) == set()
        assert "run `tieline triage local`" in rig.triage.last_fault.message

    Rig(Settings.triage_model).run(story)


def test_the_node_imports_none_of_the_extra():
    check = (
        "import sys, tieline.services.wake.triage; from tieline.services.wake.triage.model import EXTRA;"
        "print(sorted(sys.modules.keys() & EXTRA))"
    )
    assert subprocess.check_output([sys.executable, "-c", check], text=True) == "[]\n"


@pytest.fixture(scope="module")
def judge(model):
    return Judge(Embedder(locate(model)))


@pytest.mark.parametrize("text", [LOGIN, LOGIN.upper(), f"  {LOGIN}\r\n", LOGIN.replace("reset", "resét")])
def test_an_entry_with_a_clear_subject_spares_the_other_seat(judge, text):
    assert judge.rule_out(text, SEATS) == {"app#ops"}


@pytest.mark.parametrize(
    "text",
    [
        f"Everyone: {LOGIN}",
        f"{LOGIN} Can you\r\nboth look?",
        f"@all {LOGIN}",
        f"{LOGIN} OPS, is that you?",
        f"{LOGIN} {BACKUP}",
        LOGIN * (MAX_TEXT_CHARS // len(LOGIN) + 1),
        "Did that fix it?",
        "Please rebase on main.",
        "password reset: ссылка больше не открывается, посмотрите",
        "",
        "?!",
    ],
    ids=lambda text: ascii(text[-25:]),
)
def test_doubt_wakes_every_seat(judge, text):
    assert judge.rule_out(text, SEATS) == set()


def test_a_focus_in_another_script_is_never_ruled_out(judge):
    assert judge.rule_out(LOGIN, SEATS | {"app#jp": "データベースの移行"}) == {"app#ops"}
