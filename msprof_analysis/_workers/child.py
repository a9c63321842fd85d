"""A worker process. It runs the tasks that it is sent, and ends at once when its parent does."""

import gc
import importlib
import os
import pickle
import shutil
import threading
import traceback
from multiprocessing.connection import Connection
from queue import SimpleQueue
from typing import Any

import cloudpickle

from .processes import Message
from .workers import working_alone


def serve(inbox: Connection, outbox: Connection, scratch: str, module: str) -> None:
    tasks, lock = SimpleQueue[bytes](), threading.Lock()

    def receive() -> None:
        try:
            while True:
                tasks.put(inbox.recv_bytes())
        finally:  # Even a parent that is killed closes the pipe.
            _leave(scratch)

    def send(kind: Message, value: Any = None) -> None:
        data = cloudpickle.dumps((kind, value))
        with lock:
            try:
                outbox.send_bytes(data)
            except OSError:
                _leave(scratch)

    threading.Thread(target=receive, daemon=True).start()
    gc.set_threshold(200_000)  # As the command does.
    importlib.import_module(module)
    gc.freeze()
    send(Message.READY)
    while True:
        try:
            call, threads = pickle.loads(tasks.get())
            with working_alone(threads):
                send(Message.RESULT, call(lambda share: send(Message.PROGRESS, share)))
        except Exception as error:
            send(Message.ERROR, (_portable(error), traceback.format_exc()))


def _portable(error: Exception) -> Exception:
    try:
        pickle.loads(cloudpickle.dumps(error))
    except Exception:
        return RuntimeError(f"{type(error).__name__}: {error}")
    return error


def _leave(scratch: str) -> None:
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)
