"""The frames that pass between the grader and one child."""

from collections import deque
from collections.abc import Callable

from autograde.sandbox.forks import SandboxFault
from blocklab.running.observation import Stopped

Exchange = tuple[bytes, bytes]  # a frame, and the reply to it


class Diverged(SandboxFault):
    """The child has been sent other frames than those that are now wanted."""


class Conversation:
    def __init__(self, send_and_wait: Callable[[bytes], bytes]) -> None:
        self._send_and_wait = send_and_wait
        self._ahead: deque[Exchange] = deque()
        self._said: list[Exchange] = []
        self._room = 0
        self.stop: Stopped | None = None  # what broke it off

    def say(self, frame: bytes) -> bytes:
        """The child's next message after this one, both as they travel."""
        if not self._ahead:
            reply = self._ask(frame)
        elif self._ahead[0][0] == frame:
            reply = self._ahead.popleft()[1]
        else:
            raise Diverged("the hidden tests did not repeat themselves")
        self._room -= len(frame) + len(reply)
        if self._room > 0:
            self._said.append((frame, reply))
        return reply

    def _ask(self, frame: bytes) -> bytes:
        if self.stop:
            raise self.stop
        try:
            return self._send_and_wait(frame)
        except Stopped as stop:
            self.stop = stop
            raise

    def go_over(self, said: list[Exchange], room: int) -> None:
        """From here on, keep up to `room` bytes of what is said, and repeat none of `said`."""
        self._ahead, self._said, self._room = deque(said), [], room

    @property
    def transcript(self) -> list[Exchange] | None:
        """Since `go_over`, if there was room for it, and the replies alone decided how it went."""
        return self._said if self._room > 0 and not self.stop else None
