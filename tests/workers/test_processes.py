"""Tasks in worker processes."""

import os
import signal
import sys
import tempfile
import threading

import psutil
import pytest

from msprof_analysis._base import machine
from msprof_analysis._base.problems import FileError
from msprof_analysis._workers import Task, processes, working
from msprof_analysis.errors import ClusterError

GB = 2**30


def tasks_of(*calls, seconds=10, memory_bytes=0):
    return [Task(f"task {number}", call, seconds, memory_bytes) for number, call in enumerate(calls)]


def pids(count, **estimates):
    return tasks_of(*[lambda _: os.getpid()] * count, **estimates)


def worker_processes():
    return [own for own in psutil.Process().children() if "_workers.child" in " ".join(own.cmdline())]


@pytest.fixture(autouse=True)
def nothing_is_left(tmp_path, monkeypatch):
    (scratch := tmp_path / "scratch").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    before = psutil.Process().children()
    yield
    assert psutil.Process().children() == before
    assert not list(scratch.iterdir())


def test_results_come_in_order_and_the_processes_serve_the_next_tasks_too():
    shares = []

    def square(number):
        return lambda progress: progress(0.5) or (number**2, os.getpid())

    with working(2) as workers:
        squares, used = zip(*workers.results(tasks_of(*map(square, range(9))), shares.append), strict=True)
        running = {own.pid for own in worker_processes()}
        assert set(workers.results(pids(9, seconds=0.01))) | set(used) <= running
    assert squares == (0, 1, 4, 9, 16, 25, 36, 49, 64)
    assert len(running) == 2
    assert shares == sorted(shares)
    assert (len(shares), shares[-1]) == (18, 1)


@pytest.mark.parametrize(
    ("jobs", "tasks"),
    [(1, pids(4)), (4, pids(1)), (4, pids(4, seconds=0.1)), (4, pids(4, memory_bytes=5 * GB))],
    ids=["one job", "one task", "little work", "little memory"],
)
def test_work_that_stays_in_this_process(jobs, tasks, monkeypatch):
    monkeypatch.setattr(machine, "available_bytes", lambda: 8 * GB)
    with working(jobs) as workers:
        assert set(workers.results(tasks)) == {os.getpid()}


def test_memory_limits_the_processes_and_their_threads_take_the_other_cores(monkeypatch):
    monkeypatch.setattr(machine, "available_bytes", lambda: 8 * GB)
    monkeypatch.setattr(machine, "usable_cores", lambda: 6)

    def threads(_):
        with working() as own:
            return own.threads, own.would_spread(pids(4))

    with working() as workers:
        assert workers.results(tasks_of(*[threads] * 6, memory_bytes=3 * GB)) == [(3, False)] * 6
        assert len(worker_processes()) == 2


@pytest.mark.parametrize("executable", ["/nowhere/python", "false", None])
def test_without_a_python_to_start_the_work_is_done_here(executable, monkeypatch):
    monkeypatch.setattr(sys, "executable", executable)
    with working(2) as workers:
        assert workers.results(pids(3)) == [os.getpid()] * 3


def test_a_program_that_is_no_python_is_not_waited_for(tmp_path, monkeypatch):
    (program := tmp_path / "program").write_text("#!/bin/sh\nexec sleep 1000\n")
    program.chmod(0o755)
    monkeypatch.setattr(sys, "executable", str(program))
    monkeypatch.setattr(processes, "START_LIMIT_SECONDS", 0.1)
    with working(2) as workers:
        assert workers.results(pids(3)) == [os.getpid()] * 3


@pytest.mark.parametrize(
    ("error", "kind", "message"),
    [
        (lambda: FileError("a.db", "cut"), FileError, "a.db: cut"),
        (lambda: KeyError(threading.Lock()), RuntimeError, "KeyError: <unlocked"),
    ],
)
def test_an_error_stops_the_others(error, kind, message):
    def fail(_):
        raise error()

    with working(2) as workers:
        with pytest.raises(kind, match=message):
            workers.results(tasks_of(lambda _: threading.Event().wait(), fail))
        assert not worker_processes()


def test_the_task_of_a_killed_process_is_run_again(tmp_path):
    def die_once(_):
        tempfile.mkdtemp()
        if not (tmp_path / "died").exists():
            (tmp_path / "died").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return "second"

    with working(2) as workers:
        assert workers.results(tasks_of(lambda _: 1, die_once, lambda _: 3)) == [1, "second", 3]


def test_a_task_that_kills_every_process_is_named():
    tasks = tasks_of(lambda _: 1, lambda _: os.kill(os.getpid(), signal.SIGKILL))
    with working(2) as workers, pytest.raises(ClusterError, match=r"task 1: .* killed, probably for lack of"):
        workers.results(tasks)
