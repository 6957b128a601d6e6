"""Starting, awaiting and ending child processes."""

import contextlib
import re
import subprocess
import time

# Below the gateway's statement timeout, which must not pass for a cancellation.
PATIENCE = 20


def wait_until(what, probe):
    """The first true value that `probe` returns."""
    deadline = time.monotonic() + PATIENCE
    while not (value := probe()):
        assert time.monotonic() < deadline, f"gave up waiting until {what}"
        time.sleep(0.02)
    return value


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()
            try:
                process.wait(PATIENCE)
            finally:
                process.kill()


@contextlib.contextmanager
def listening(command, log, **options):
    """Runs a server, and yields the URL that it writes to its standard error, kept in `log`."""
    with log.open("w") as stderr, running(command, stderr=stderr, **options) as process:

        def announcement():
            assert process.poll() is None, f"{command[0]} has exited"
            return re.search(r"listening on (http://\S+)\s", log.read_text())

        try:
            yield wait_until("the server listens", announcement)[1]
        finally:
            # pytest shows this when a test fails.
            print(log.read_text())
