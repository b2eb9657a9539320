"""Helpers for tests that start real processes."""

import time
from contextlib import suppress

import psutil


def wait_until(condition, timeout=90):
    """Poll until `condition()` is true. `timeout`, in seconds, only turns a hang into a failure."""
    deadline = time.monotonic() + timeout
    while not condition():
        assert time.monotonic() < deadline, f"condition() is still false after {timeout} s"
        time.sleep(0.02)


def list_running_processes(processes):
    running_processes = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.status() != psutil.STATUS_ZOMBIE:
                running_processes.append(process)
    return running_processes
