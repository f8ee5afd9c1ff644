import os

import psutil

from tieline.services.seats import sessions


def test_off_linux_a_process_is_still_running_after_the_clock_is_set(monkeypatch):
    monkeypatch.setattr(sessions.sys, "platform", "darwin")
    start, booted = sessions.started(os.getpid()), psutil.boot_time()
    monkeypatch.setattr(psutil, "boot_time", lambda: booted + 3_600)
    assert start and sessions.is_running(os.getpid(), start)
