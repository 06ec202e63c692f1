"""Checks that a model fits on the disks before any of it is written."""

import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from openher_runtime.errors import SetupError

_SPARE_BYTES = 300_000_000  # conversations may be kept on the same disk


class NoRoom(SetupError):
    """A disk is too full. Trying again works once its owner has made room."""


class Need(NamedTuple):
    folder: Path  # it need not exist yet
    size: int
    moved_by: str | None  # the environment variable that puts the folder elsewhere


def in_words(size: float) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"


def check_room(outcome: str, needs: Iterable[Need]) -> None:
    """Raise `NoRoom` unless each file system can take all that is meant for it.

    The message begins with `outcome`, and gives the need, what is free and the remedy.
    """
    by_device: dict[int, list[Need]] = defaultdict(list)
    for need in needs:
        if need.size:
            by_device[_nearest_existing(need.folder).stat().st_dev].append(need)
    for shared in by_device.values():
        wanted = sum(need.size for need in shared) + _SPARE_BYTES
        free = shutil.disk_usage(_nearest_existing(shared[0].folder)).free
        if free < wanted:
            folders = " and ".join(str(need.folder) for need in shared)
            remedy = f"free {in_words(wanted - free)} there"
            if variables := [need.moved_by for need in shared if need.moved_by]:
                remedy += f", or set {' and '.join(variables)} to a folder on a larger disk"
            raise NoRoom(
                f"{outcome}: it needs {in_words(wanted)} on the disk of {folders}, "
                f"which has {in_words(free)} free; {remedy}."
            )


def _nearest_existing(folder: Path) -> Path:
    return next(each for each in [folder, *folder.parents] if each.exists())
