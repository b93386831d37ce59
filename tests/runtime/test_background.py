import os
import threading

import pytest

from onnxfold._runtime import Background
from onnxfold._runtime.worker import CAN_FORK

pytestmark = pytest.mark.skipif(not CAN_FORK, reason="nothing runs in the background")


def test_the_results_come_in_order_from_another_process():
    background = Background(lambda: ["first", os.getpid()])
    assert background.next_result() == "first"
    assert background.next_result() not in (None, os.getpid())
    assert background.next_result() is None


def test_work_that_fails_gives_nothing():
    assert Background(lambda: [1 / 0]).next_result() is None


def test_closing_ends_the_process():
    def endless():
        yield os.getpid()
        threading.Event().wait()

    background = Background(endless)
    child = background.next_result()
    background.close()
    with pytest.raises(ProcessLookupError):
        os.kill(child, 0)


def test_nothing_is_forked_beside_another_thread():
    done = threading.Event()
    other = threading.Thread(target=done.wait)
    other.start()
    try:
        assert Background(lambda: ["forked"]).next_result() is None
    finally:
        done.set()
        other.join()
