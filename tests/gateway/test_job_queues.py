import asyncio

import pytest

from openher_gateway.fairness import (
    LONGEST_WAIT,
    MAX_HELD_BYTES,
    TIME_SHARE,
    Shares,
    resume_time,
)
from openher_gateway.http.request_limits import kind_of

NEVER = float("-inf")


async def has_to_wait(work):
    """Whether it is still waiting once the loop has had time to run all that can run."""
    task = asyncio.ensure_future(work)
    for _ in range(20):
        await asyncio.sleep(0)
    return task.cancel()


async def do_a_job(queue):
    async with queue.job():
        pass


@pytest.mark.parametrize("work", [0.001, 0.05, 1])
def test_someone_who_never_stops_gets_their_share_of_time(work):
    resume_at = NEVER
    now = 0.0
    jobs = round(100 / work)
    for _ in range(jobs):
        now = max(now, resume_at) + work
        resume_at = resume_time(resume_at, work=work, now=now, burst=0.5)

    assert jobs * work / now == pytest.approx(TIME_SHARE, abs=0.01)


def test_a_burst_needs_no_wait_and_a_long_import_only_a_short_one():
    assert resume_time(NEVER, work=0.5, now=100, burst=0.5) <= 100
    assert resume_time(NEVER, work=600, now=1000, burst=0.5) == 1000 + LONGEST_WAIT


@pytest.mark.parametrize(
    ("others", "clustered", "waits"), [([], False, False), (["b"], False, True), ([], True, True)]
)
async def test_a_user_is_throttled_only_for_the_sake_of_others(others, clustered, waits):
    shares = Shares(clustered=clustered)
    shares.of("a").queue("read").throttle.charge(10)
    for other in others:
        assert not await has_to_wait(do_a_job(shares.of(other).queue("read")))

    assert await has_to_wait(do_a_job(shares.of("a").queue("read"))) == waits
    assert not await has_to_wait(do_a_job(shares.of("a").queue("message")))


@pytest.mark.parametrize(("held", "waits"), [(MAX_HELD_BYTES, False), (MAX_HELD_BYTES + 1, True)])
async def test_a_job_that_only_waits_holds_up_the_next_only_by_its_memory(held, waits):
    queue = Shares(clustered=False).of("a").queue("media")
    async with queue.job() as job:
        assert await has_to_wait(do_a_job(queue))
        job.hold(held)
        job.finish()
        assert await has_to_wait(do_a_job(queue)) == waits
    assert not await has_to_wait(do_a_job(queue))


async def test_only_a_loop_of_refusals_is_slowed():
    share = Shares(clustered=True).of("a")

    waits = [await has_to_wait(share.throttle_refusal()) for _ in range(200)]

    assert (any(waits[:40]), waits[-1]) == (False, True)


@pytest.mark.parametrize(
    ("call", "kind"),
    [
        ("POST /v1/beings/luna/messages", "message"),
        ("PATCH /v1/beings/luna/messages/a/history\n", "message"),
        ("DELETE /v1/beings/luna/messages/1", "change"),
        ("POST /v1/beings/luna/history/sillytavern", "transfer"),
        ("GET /v1/me/export", "transfer"),
        ("POST /v1/beings/luna/media", "media"),
        ("GET /v1/beings/luna/media/1", "read"),
        ("PUT /v1/anything/new", "change"),
    ],
)
def test_every_call_has_a_kind(call, kind):
    assert kind_of(*call.split(" ")) == kind
