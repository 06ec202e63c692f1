"""Gets servers from the system's packages, without root and without starting a system service."""

import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from filelock import FileLock

from openher_host.console import notify
from openher_runtime.errors import SetupError
from openher_runtime.settings import CACHE_DIR

FOLDER = CACHE_DIR / "programs"
_ALSO_IN = ["/usr/sbin", "/usr/local/bin", "/opt/homebrew/bin", str(FOLDER)]
_FORMULAS = {"nats-server": "nats-server", "redis-server": "redis"}
_BY_HAND = {
    "nats-server": (
        "curl -fsSL https://binaries.nats.dev/nats-io/nats-server/v2@latest | "
        "sudo PREFIX=/usr/local/bin sh\n"
        f"Without root, put the program in {FOLDER}, or name a mirror in NATS_DOWNLOAD_URL."
    ),
    "redis-server": "your package manager's `install redis`",
}


def installed(name: str) -> str | None:
    return shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), *_ALSO_IN]))


def find_program(name: str) -> str:
    """The path of `nats-server` or `redis-server`, which is fetched if it is missing."""
    with FileLock(CACHE_DIR / "programs.lock"):
        if not installed(name):
            _fetch(name)
    if found := installed(name):
        return found
    raise SetupError(f"{name} is missing and could not be fetched. Install it: {_BY_HAND[name]}")


def _fetch(name: str) -> None:
    try:
        if shutil.which("brew"):
            notify(f"Installing {name} with Homebrew.")
            subprocess.run(["brew", "install", _FORMULAS[name]], stdout=2, check=True)
        elif shutil.which("apt-get"):
            notify(f"Fetching {name} from the system's packages into {FOLDER}.")
            _unpack_debian_package(name)
    except subprocess.CalledProcessError as error:
        notify(f"{error.cmd[0]} failed.")


def _unpack_debian_package(name: str) -> None:
    """Unpack a package and any libraries that it lacks, and write a launcher for its program.

    With package lists of its own, apt needs no root.
    """
    root = FOLDER / f"{name}.files"
    root.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("lists", "archives"):
            Path(scratch, folder, "partial").mkdir(parents=True)
        options = [f"Dir::State::Lists={scratch}/lists", f"Dir::Cache={scratch}"]
        options += ["Debug::NoLocking=1", "APT::Sandbox::User=root"]
        apt = ["apt-get", "-qq", *(f"-o{option}" for option in options)]
        subprocess.run([*apt, "update"], stdout=2, check=False)  # one stale source is no matter
        download = ["install", "--download-only", "--reinstall", "--no-install-recommends", name]
        subprocess.run([*apt, *download], stdout=2, check=True)
        for package in Path(scratch, "archives").glob("*.deb"):
            subprocess.run(["dpkg", "-x", package, root], check=True)
    libraries = os.pathsep.join(map(str, root.glob("usr/lib/*-linux-*")))
    for program in root.glob(f"usr/*bin/{name}"):
        launcher = FOLDER / name
        command = f'LD_LIBRARY_PATH={shlex.quote(libraries)} exec {shlex.quote(str(program))} "$@"'
        launcher.write_text(f"#!/bin/sh\n{command}\n")
        launcher.chmod(0o755)
