"""The warm process: it imports the course's packages once, then forks a child for each answer.

It starts by exec and never sees a submission, a seed or a test, so a child inherits none of them.
Over its control socket the grader sends a channel to start a child, and any byte to end it.
"""

import gc
import json
import os
import signal
import socket
import sys
from contextlib import suppress

from . import isolate


def main(control: socket.socket, isolated: bool, modules: list[str]) -> None:
    if isolated:
        isolate.become_owner()  # must come before anything starts a thread
    gc.disable()  # until the imports are done, which make little garbage
    from . import child, rehearsal, removal

    rehearsal.rehearse(modules)
    rehearsal.settle_memory()
    control.sendall(b"warm")
    while True:
        request, channels, _, _ = socket.recv_fds(control, 2**16, 1)
        if not request:
            return
        cpu_seconds, memory_mb, banned = json.loads(request)
        for ban in banned:
            removal.in_torch(ban)  # looked up here, once for all the children
        keeper = isolate.open_process_namespace() if isolated else None
        if (pid := os.fork()) == 0:
            with suppress(BaseException):
                child.serve(_enter(channels[0], isolated, cpu_seconds, memory_mb), cpu_seconds)
            os._exit(0)
        os.close(channels[0])
        if isolated:
            isolate.close_process_namespace()
        control.recv(1)  # the grader has finished with it, or is gone
        if keeper:
            keeper.kill()
        else:
            os.kill(pid, signal.SIGKILL)
            with suppress(OSError):
                os.killpg(pid, signal.SIGKILL)
        _, status, usage = os.wait4(pid, 0)
        if keeper:
            keeper.wait()
        seconds = usage.ru_utime + usage.ru_stime
        with suppress(OSError):
            control.sendall(f"{os.waitstatus_to_exitcode(status)} {seconds}".encode())


def _enter(channel: int, isolated: bool, cpu_seconds: int, memory_mb: int) -> socket.socket:
    os.setsid()
    if channel != 3:
        os.dup2(channel, 3)
    nowhere = os.open(os.devnull, os.O_RDWR)
    try:
        isolate.limit(cpu_seconds, memory_mb)
        if isolated:
            isolate.confine()
    except OSError as error:
        print(error, file=sys.stderr, flush=True)
        raise
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    os.closerange(4, 1024)
    return socket.socket(fileno=3)


if __name__ == "__main__":
    # The control socket arrives as standard input.
    main(socket.socket(fileno=0), sys.argv[1] == "isolated", sys.argv[2:])
    os._exit(0)
