"""Worker processes that each hold one warm Grader. The process that uses them imports no NumPy."""

import gc
import os
import queue
import subprocess
import sys
import threading
from concurrent.futures import Future
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path
from typing import Any, Protocol, Self

from autograde.grading.job import Job
from autograde.grading.result import Result
from autograde.materials import Materials
from autograde.sandbox import bubblewrap
from blocklab.errors import BlocklabError

TRIES = 2  # for a job whose worker dies
GRACE_SECONDS = 5
SILENCE_SECONDS = 3600  # far past the grader's own limits: such a worker is stuck


class Pool(Protocol):
    @property
    def size(self) -> int:
        """How many jobs can run at once. Callers keep about that many in flight."""

    def submit(self, job: Job) -> Future[Result]:
        """The future raises only BlocklabError, and only if nothing at all can be graded."""

    def close(self) -> None: ...


def failure(assignment: str, cause: str) -> Result:
    return Result("", assignment, "grader_error", notices=[cause])


def default_size() -> int:
    """A worker for each core, as far as there is a gigabyte of memory for each."""
    cores = len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1
    gigabytes = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // 2**30
    return max(1, min(cores, gigabytes))


class LocalPool:
    """Workers start when there is work for them, or at once if `warm`."""

    def __init__(
        self, course: Path | None, size: int, *, sandbox: bool = True, warm: bool = False
    ) -> None:
        if sandbox:
            bubblewrap.require()
        self.size = size
        self._jobs: queue.SimpleQueue[tuple[Job, Future[Result]] | None] = queue.SimpleQueue()
        self._workers = [Worker(course, sandbox) for _ in range(size)]
        self._threads = [
            threading.Thread(target=self._feed, args=(worker, warm), daemon=True)
            for worker in self._workers
        ]
        for thread in self._threads:
            thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def submit(self, job: Job) -> Future[Result]:
        future: Future[Result] = Future()
        self._jobs.put((job, future))
        return future

    def close(self) -> None:
        """End the workers now. Unfinished jobs raise BlocklabError."""
        for worker in self._workers:
            worker.retire()
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _feed(self, worker: "Worker", warm: bool) -> None:
        if warm:
            with suppress(BlocklabError, OSError, EOFError):  # the first job will report it
                worker.start()
        while item := self._jobs.get():
            job, future = item
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(worker.grade(job))
                except BlocklabError as error:
                    future.set_exception(error)
        worker.stop()


class Worker:
    """One process, replaced whenever it dies. Only `retire` may be called from another thread."""

    def __init__(self, course: Path | None, sandbox: bool) -> None:
        self._setup = course, sandbox
        self._process: subprocess.Popen[bytes] | None = None
        self._pipe: Connection | None = None  # set once the process is ready
        self._idle = self._retired = False
        self._lock = threading.Lock()

    def grade(self, job: Job) -> Result:
        for _ in range(TRIES):
            try:
                pipe = self._pipe or self.start()
                with self._lock:
                    if self._retired:
                        break
                    self._idle = False
                pipe.send(job)
                result: Result = _receive(pipe)
                self._idle = True
                return result
            except (EOFError, OSError) as error:
                cause = self.stop() or str(error)
        if self._retired:
            raise BlocklabError("Grading was stopped.")
        return failure(job.assignment, f"The grader's worker died {TRIES} times ({cause}).")

    def start(self) -> Connection:
        self.stop()
        ours, theirs = Pipe()
        with theirs, self._lock:
            if self._retired:
                raise BlocklabError("Grading was stopped.")
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, **bubblewrap.ONE_THREAD},
                start_new_session=True,  # Ctrl-C is for the parent to handle
            )
        ours.send(self._setup)
        if refusal := _receive(ours):
            raise BlocklabError(refusal)
        self._pipe, self._idle = ours, True
        return ours

    def stop(self) -> str:
        """End the process, and say how it ended."""
        with self._lock:
            process, pipe = self._process, self._pipe
            self._process, self._pipe, self._idle = None, None, False
        if process is None:
            return ""
        if pipe:
            pipe.close()  # on which an idle worker closes its sandbox and leaves
        with process:
            try:
                process.wait(GRACE_SECONDS)
            except subprocess.TimeoutExpired:
                process.kill()
        code = process.returncode
        return f"signal {-code}" if code < 0 else f"exit status {code}"

    def retire(self) -> None:
        with self._lock:
            self._retired = True
            if self._process and not self._idle:
                self._process.kill()


def _receive(pipe: Connection) -> Any:
    if not pipe.poll(SILENCE_SECONDS):
        raise TimeoutError("it gave no answer")
    return pipe.recv()


def _work(pipe: Connection) -> None:
    def end_with_parent() -> None:
        os.read(0, 1)  # returns when the parent closes it or dies
        os._exit(0)

    threading.Thread(target=end_with_parent, daemon=True).start()
    course, sandbox = pipe.recv()

    gc.set_threshold(50_000)  # by default, a tenth of the time goes on looking over torch's objects
    from autograde.grading.grader import Grader

    try:
        with Grader(Materials(course), sandbox=sandbox) as grader:
            pipe.send("")
            while True:
                pipe.send(grader.grade(pipe.recv()))
    except BlocklabError as error:
        pipe.send(str(error))


if __name__ == "__main__":
    with suppress(EOFError, ConnectionError):
        _work(Connection(int(sys.argv[1])))
    os._exit(0)  # unloading a package such as torch would take half a second
