"""A limit on how often each caller may do something."""

import time
from collections import Counter, deque


class RateLimit:
    def __init__(self, count: int, seconds: float) -> None:
        self.count = count
        self.seconds = seconds
        self._events: deque[tuple[float, str]] = deque()
        self._recent: Counter[str] = Counter()

    def allow(self, caller: str) -> bool:
        """Count one more try, unless the caller has used up theirs."""
        now = time.monotonic()
        while self._events and self._events[0][0] <= now - self.seconds:
            _, earlier = self._events.popleft()
            self._recent[earlier] -= 1
            if not self._recent[earlier]:
                del self._recent[earlier]
        if self._recent[caller] >= self.count:
            return False
        self._events.append((now, caller))
        self._recent[caller] += 1
        return True

    def forget(self, caller: str) -> None:
        self._events = deque(event for event in self._events if event[1] != caller)
        del self._recent[caller]
