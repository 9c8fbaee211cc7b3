"""Watching the processes that a test starts."""

import time

import psutil


def wait_for(condition, seconds=180):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def descendants(pid, name=""):
    try:
        return [child for child in psutil.Process(pid).children(recursive=True) if name in child.name()]
    except psutil.NoSuchProcess:
        return []


def gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
