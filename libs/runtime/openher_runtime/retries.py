"""Retries, with stamina. Its own logging is off: that quotes errors, which may quote a user."""

from collections.abc import AsyncIterable

import stamina
from stamina import retry_context

__all__ = ["retry_context", "until_it_works"]

stamina.instrumentation.set_on_retry_hooks([])


def until_it_works(
    errors: type[Exception] | tuple[type[Exception], ...],
) -> AsyncIterable[stamina.Attempt]:
    """Yield attempts for ever, half a second apart, while each ends in one of `errors`."""
    return retry_context(
        errors, attempts=None, timeout=None, wait_initial=0.5, wait_max=0.5, wait_jitter=0
    )
