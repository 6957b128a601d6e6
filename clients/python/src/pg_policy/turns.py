"""A semaphore that serves its waiters in order.

`threading.Semaphore` lets a busy thread take its slot straight back, until the others time out.
"""

import threading
from collections import deque


class Turns:
    def __init__(self, slots: int) -> None:
        self._free = slots
        self._lock = threading.Lock()
        self.waiting: deque[threading.Event] = deque()

    def acquire(self, timeout: float) -> bool:
        with self._lock:
            if self._free:
                self._free -= 1
                return True
            turn = threading.Event()
            self.waiting.append(turn)
        try:
            turn.wait(timeout)
        except BaseException:
            if self._stop_waiting(turn):
                self.release()
            raise
        return self._stop_waiting(turn)

    def release(self) -> None:
        with self._lock:
            if self.waiting:
                self.waiting.popleft().set()
            else:
                self._free += 1

    def _stop_waiting(self, turn: threading.Event) -> bool:
        """Whether the turn came, if only at the last moment."""
        with self._lock:
            if not turn.is_set():
                self.waiting.remove(turn)
            return turn.is_set()
