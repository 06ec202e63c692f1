"""Chooses a nats-server: a current one that is installed, the makers' release, or the system's."""

import hashlib
import io
import platform
import re
import subprocess
import tarfile
import time
from pathlib import Path
from typing import NamedTuple

import httpx
from filelock import FileLock
from pydantic import Field

from openher_contracts.base import digest
from openher_host import programs
from openher_host.console import notify
from openher_runtime.disk import fsync
from openher_runtime.errors import SetupError
from openher_runtime.settings import EnvironmentSettings, load

RELEASE = "2.15.3"
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
_RETRY_SECONDS = 7 * 24 * 3600
_DOWNLOAD_SECONDS = 120
_MAX_BYTES = 64 * 2**20


class _DownloadSettings(EnvironmentSettings):
    releases: str = Field(
        "https://github.com/nats-io/nats-server/releases/download", alias="NATS_DOWNLOAD_URL"
    )


class NatsProgram(NamedTuple):
    path: str
    series: tuple[int, ...]  # major and minor version, which decide the format of its files


def series_of(text: str) -> tuple[int, ...]:
    """The first major and minor version in `text`, or nothing."""
    found = re.search(r"(\d+)\.(\d+)", text)
    return tuple(map(int, found.groups())) if found else ()


def find_nats() -> NatsProgram:
    """Return the newest server that can be had, and never one older than is installed."""
    path = programs.installed("nats-server")
    installed = _examine(path) if path else None
    if installed and installed.series >= series_of(RELEASE):
        return installed
    if release := _release(needed=installed is None):
        return NatsProgram(str(release), series_of(RELEASE))
    return installed or _examine(programs.find_program("nats-server"))


def _examine(path: str) -> NatsProgram:
    """Run the program to learn its version."""
    printed = subprocess.run([path, "--version"], capture_output=True, text=True).stdout
    if not (series := series_of(printed)):
        raise SetupError(f"{path} does not run as a nats-server. Delete it, or install it again.")
    return NatsProgram(path, series)


def _release(*, needed: bool) -> Path | None:
    """Find or fetch the pinned release. A site that failed rests for a week, unless `needed`."""
    program = programs.FOLDER / f"nats-server-{RELEASE}"
    with FileLock(programs.FOLDER / "release.lock"):
        if program.exists():
            return program
        releases = load(_DownloadSettings).releases.rstrip("/")
        failed = Path(f"{program}.failed-{digest(releases)}")
        lately = failed.exists() and abs(time.time() - failed.stat().st_mtime) < _RETRY_SECONDS
        if releases == "off" or (lately and not needed):
            return None
        notify(f"Fetching nats-server {RELEASE} from its makers into {programs.FOLDER}.")
        try:
            _install(_fetch(releases), program)
        except (SetupError, OSError) as error:
            notify(f"That failed ({error}), so the system's nats-server is used.")
            failed.touch()
            return None
    return program


def _fetch(releases: str) -> bytes:
    """Download the program, from an archive that must match the release's published sum."""
    architecture = _ARCHITECTURES.get(platform.machine(), platform.machine())
    name = f"nats-server-v{RELEASE}-{platform.system().lower()}-{architecture}"
    sums = _download(f"{releases}/v{RELEASE}/SHA256SUMS").decode(errors="replace")
    archive = _download(f"{releases}/v{RELEASE}/{name}.tar.gz")
    line = [hashlib.sha256(archive).hexdigest(), f"{name}.tar.gz"]
    if line not in map(str.split, sums.splitlines()):
        raise SetupError("it does not match its published SHA-256 sum")
    try:
        with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
            member = tar.extractfile(f"{name}/nats-server")
            return member.read() if member else b""
    except (tarfile.TarError, KeyError):
        raise SetupError("the archive has no nats-server") from None


def _download(url: str) -> bytes:
    deadline = time.monotonic() + _DOWNLOAD_SECONDS
    data = bytearray()
    try:
        timeout = httpx.Timeout(5, connect=2)
        with httpx.stream("GET", url, follow_redirects=True, timeout=timeout) as response:
            if not response.is_success:
                raise SetupError(f"HTTP {response.status_code}")
            for chunk in response.iter_bytes():
                data += chunk
                if len(data) > _MAX_BYTES or time.monotonic() > deadline:
                    raise SetupError("it is too large or too slow")
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        raise SetupError(type(error).__name__) from None  # its text may hold a proxy's password
    except (ImportError, ValueError):  # how httpx refuses a SOCKS proxy
        raise SetupError("the proxy in the environment cannot be used") from None
    return bytes(data)


def _install(data: bytes, program: Path) -> None:
    """Write the program, which gets its name only once it is on disk and has been seen to run."""
    draft = Path(f"{program}.draft")
    try:
        draft.write_bytes(data)
        draft.chmod(0o755)
        _examine(str(draft))
        fsync(draft)
        draft.replace(program)
    finally:
        draft.unlink(missing_ok=True)
