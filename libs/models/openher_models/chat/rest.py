"""A time for which something that has failed is left alone."""

from time import monotonic


class Rest:
    """When it is over, one caller may try again. Each such try doubles the rest that follows."""

    def __init__(self, *, first: float, longest: float) -> None:
        self._first = first
        self._longest = longest
        self._length = 0.0
        self._until = 0.0

    @property
    def is_over(self) -> bool:
        return monotonic() >= self._until

    @property
    def seconds_left(self) -> float:
        return max(self._until - monotonic(), 0)

    def is_recent(self, seconds: float) -> bool:
        """Whether no try has worked since it began, and it has been over for less than that."""
        return bool(self._length) and monotonic() < self._until + seconds

    def take_turn(self) -> bool:
        """Whether the caller may try now. After a rest, the others wait for its outcome."""
        if not self.is_over:
            return False
        if self._length:
            self._length = min(2 * self._length, self._longest)
            self.begin()
        return True

    def begin(self, at_least: float = 0) -> None:
        self._length = self._length or self._first
        self._until = monotonic() + max(self._length, at_least)

    def end(self) -> None:
        self._length = 0.0
        self._until = 0.0
