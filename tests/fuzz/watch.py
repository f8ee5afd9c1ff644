"""What counts as a fault wherever it shows."""

import logging
import re
from contextlib import contextmanager

_OBEYED = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\U000e0000-\U000e007f]")


def assert_harmless(words):
    assert not _OBEYED.search(words), f"a terminal would obey or hide some of {words!r}"
    words.encode()


@contextmanager
def no_logged_fault():
    """A node logs an exception that it did not expect, and carries on. This raises it."""
    errors, handler = [], logging.Handler()
    handler.emit = lambda record: record.exc_info and errors.append(record.exc_info[1])
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)
        if errors:
            raise errors[0]
