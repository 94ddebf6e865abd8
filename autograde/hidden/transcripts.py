"""Sparing the hidden tests a conversation that they have had before.

What they send next, and what they conclude, depends only on the seed and on the replies so far. A
class's answers differ in few ways that move any bit of a result, so most of them reply just as an
earlier one did. Those still get every trial; only making and comparing them is saved.
"""

import hashlib
from collections.abc import Callable
from contextlib import suppress

from autograde.hidden.runner import Outcome
from autograde.sandbox.conversation import Conversation, Diverged, Exchange
from blocklab.running.observation import Stopped

MAX_BYTES = 8 * 2**20  # for one exercise
STEP_BYTES = 200


class Transcripts:
    def __init__(self) -> None:
        self._next: dict[bytes, bytes | list[Outcome]] = {}  # by a digest of all that went before
        self._frames: dict[bytes, bytes] = {}  # one copy of each
        self._is_repeatable = True  # not if a test draws its inputs from elsewhere than the seed

    def outcomes(
        self, student: Conversation, seed: str, test: Callable[[], list[Outcome]]
    ) -> list[Outcome]:
        """Raises Diverged, at most once: the answer then needs a new process."""
        if not self._is_repeatable:
            return test()
        state = start = _digest(seed.encode())
        said: list[Exchange] = []
        with suppress(Stopped):  # the tests will meet it at the same place, and say what it costs
            while isinstance(step := self._next.get(state), bytes):
                said.append((step, reply := student.say(step)))
                state = _digest(state, reply)
        if isinstance(step, list):
            return list(step)
        student.go_over(said, MAX_BYTES // 2)
        try:
            outcomes = test()
        except Diverged:
            self._is_repeatable = False
            raise
        if student.transcript:
            self._keep(start, student.transcript, outcomes)
        return outcomes

    def _keep(self, state: bytes, said: list[Exchange], outcomes: list[Outcome]) -> None:
        for frame, reply in said:
            self._next[state] = self._frames.setdefault(frame, frame)
            state = _digest(state, reply)
        self._next[state] = list(outcomes)
        for failure in (outcome.failure for outcome in outcomes if outcome.failure):
            failure.__traceback__ = failure.__context__ = None  # they hold the results
        if sum(map(len, self._frames)) + STEP_BYTES * len(self._next) > MAX_BYTES:
            self._next, self._frames = {}, {}


def _digest(before: bytes, reply: bytes = b"") -> bytes:
    return hashlib.sha256(before + reply).digest()
