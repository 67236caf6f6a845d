"""Processes that each hold one object and run its methods on request. None outlives its parent."""

from __future__ import annotations

import contextlib
import gc
import multiprocessing
import os
import pickle
import signal
import threading
import time
import traceback
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from multiprocessing import resource_tracker
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any, NamedTuple

import gymnasium as gym
from gymnasium.vector.utils import CloudpickleWrapper

CLOSE_SECONDS = 5.0
"""How long workers get to close their objects before they are killed."""

type _Reply = tuple[Any, Exception | None]


class _Child(NamedTuple):
    process: BaseProcess
    pipe: Connection


class WorkerPool:
    """One worker for each of `factories`, whose object is `factory(*shared)`. It must have a `close` method.

    Worker 0 is this process, which would otherwise only wait, and then have one more reply to unpack.

    An exception from a method is raised here, and the workers go on. A worker's death or an interrupt leaves the
    others part of the way through a request, so it ends them all.

    Args:
        shared: Small things that can be passed to a process only as it starts, such as shared memory.
        context: The start method.
    """

    def __init__(self, factories: Sequence[Callable[..., Any]], shared: tuple[Any, ...], context: str | None) -> None:
        self._own: Any = None
        self._children: dict[int, _Child] = {}
        self._stop = weakref.finalize(self, _stop, os.getpid(), self._children)
        starter: Any = multiprocessing.get_context(context)
        # A fork inherits its factory. Any other child gets it through the pipe, because `start` hangs if it has much
        # to pass to a process that dies, as one does when the script has no `if __name__ == "__main__"`.
        forks = starter.get_start_method() == "fork"
        requests = {n: None if forks else _dumps(CloudpickleWrapper(factories[n])) for n in range(1, len(factories))}

        def make_own() -> None:
            self._own = factories[0](*shared)

        try:
            for number in requests:
                ours, theirs = starter.Pipe()
                arguments = theirs, factories[number] if forks else None, shared
                process = starter.Process(target=_serve, args=arguments, name=f"worker {number}", daemon=True)
                with theirs, _sigint_blocked(starter.get_start_method()):
                    process.start()
                    self._children[number] = _Child(process, ours)
            _results(self._exchange(requests, make_own))
        except BaseException:
            self.close()
            raise

    @property
    def pids(self) -> tuple[int | None, ...]:
        return tuple(child.process.pid for child in self._children.values())

    @property
    def closed(self) -> bool:
        return not self._stop.alive

    def call(
        self,
        method: Callable[..., Any],
        arguments: Mapping[int, tuple[Any, ...]],
        meanwhile: Callable[[Any], object] = lambda result: None,
    ) -> dict[int, Any]:
        """Run `method(its object, *arguments[n])` in each worker n at once, and return the results in that order.

        `meanwhile` gets this process's own result, while the others' are still on their way.
        """

        def own_work() -> Any:
            meanwhile(result := method(self._own, *arguments[0]))
            return result

        if self.closed:
            raise gym.error.ClosedEnvironmentError("This vector env's workers have stopped. Make a new one.")
        requests = {number: _dumps((method, args)) for number, args in arguments.items() if number}
        return _results(self._exchange(requests, own_work if 0 in arguments else None))

    def close(self) -> None:
        own, self._own = self._own, None
        self._stop()
        if own is not None:
            own.close()

    def _exchange(self, requests: Mapping[int, bytes | None], own_work: Callable[[], Any] | None) -> dict[int, _Reply]:
        """Send each request that is not `None`, do this process's work, and wait for each of these children's reply."""
        replies: dict[int, _Reply] = {}
        waiting = {self._children[number].pipe: number for number in requests}
        try:
            try:
                for number, request in requests.items():
                    if request is not None:
                        self._children[number].pipe.send_bytes(request)
                if own_work is not None:
                    replies[0] = _attempt(own_work)
                while waiting:
                    pipe: Any = (wait(waiting) if len(waiting) > 1 else [*waiting])[0]
                    number = waiting.pop(pipe)
                    replies[number] = pickle.loads(pipe.recv_bytes())
            except (EOFError, OSError):
                raise self._death(number) from None
        except BaseException:
            for child in self._children.values():
                child.process.kill()
            self.close()
            raise
        return dict(sorted(replies.items()))

    def _death(self, number: int) -> RuntimeError:
        process = self._children[number].process
        process.join(1)
        code = process.exitcode
        cause = f"was killed by signal {-code}" if code and code < 0 else f"exited with code {code}"
        return RuntimeError(f"Worker {number} of the vector env {cause}. The other workers have been stopped.")


def _attempt(work: Callable[[], Any]) -> _Reply:
    try:
        return work(), None
    except Exception as error:
        return None, error


def _results(replies: Mapping[int, _Reply]) -> dict[int, Any]:
    for _, error in replies.values():
        if error is not None:
            raise error
    return {number: result for number, (result, _) in replies.items()}


def _stop(owner: int, children: dict[int, _Child]) -> None:
    if os.getpid() != owner:  # A forked process has a copy of every pool.
        return
    try:
        for _, pipe in children.values():
            with contextlib.suppress(OSError):
                pipe.send_bytes(b"")
        deadline = time.monotonic() + CLOSE_SECONDS
        for process, _ in children.values():
            process.join(max(0, deadline - time.monotonic()))
    finally:
        for process, pipe in children.values():
            process.kill()
            process.join()
            pipe.close()
        children.clear()


@contextlib.contextmanager
def _sigint_blocked(start_method: str) -> Iterator[None]:
    """Hold Ctrl-C back while a worker starts. It inherits the block, and so prints no traceback as it imports."""
    if not hasattr(signal, "pthread_sigmask") or start_method == "forkserver":  # That server would keep the block.
        yield
        return
    if start_method == "spawn":
        resource_tracker.ensure_running()  # Starting it lifts the block.
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _serve(pipe: Connection, factory: Callable[..., Any] | None, shared: tuple[Any, ...]) -> None:
    """A worker's life: make the object, then answer requests until an empty one comes."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the parent acts on it.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    gc.freeze()  # Collecting what a fork inherited would copy its pages, and run the parent's finalizers.
    threading.Thread(target=_exit_with_parent, args=(os.getppid(),), daemon=True).start()
    with contextlib.suppress(EOFError, ConnectionError), contextlib.ExitStack() as cleanup:
        try:
            factory = factory or pickle.loads(pipe.recv_bytes()).fn
            target = cleanup.enter_context(contextlib.closing(factory(*shared)))
        except Exception as error:
            pipe.send_bytes(_failure(error))
            return
        pipe.send_bytes(_dumps((None, None)))
        while request := pipe.recv_bytes():
            try:
                method, args = pickle.loads(request)
                reply = _dumps((method(target, *args), None))
            except Exception as error:
                reply = _failure(error)
            pipe.send_bytes(reply)


def _exit_with_parent(parent_id: int) -> None:
    """End this process once its parent is gone, even in the middle of a request.

    A closed pipe would not show that, since any process that the parent forked holds the parent's end open.
    """
    parent = multiprocessing.parent_process()
    while parent is not None and parent.is_alive() and os.getppid() == parent_id:
        parent.join(0.5)
    os._exit(1)


def _failure(error: Exception) -> bytes:
    """The reply that raises `error` in the parent, with the worker's traceback as a note."""
    note = f"In {multiprocessing.current_process().name} of the vector env:\n{traceback.format_exc().rstrip()}"
    try:
        error = pickle.loads(_dumps(error))
    except Exception:  # Not every exception can be rebuilt from a pickle.
        error = RuntimeError(f"{type(error).__name__}: {error}")
    error.add_note(note)
    return _dumps((None, error))


def _dumps(value: Any) -> bytes:
    return pickle.dumps(value, pickle.HIGHEST_PROTOCOL)
