"""Which nats-server is run, and where it comes from."""

import asyncio
import hashlib
import io
import os
import tarfile
from contextlib import asynccontextmanager

import pytest
from aiohttp import web

from openher_host import nats_program, programs
from openher_host.nats_program import RELEASE, find_nats
from openher_runtime.errors import SetupError
from tests.support.model_server import serving


def pretender(version):
    return f"#!/bin/sh\necho nats-server: v{version}\n".encode()


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The system's package, which is old."""
    (program := tmp_path / "nats-server").write_bytes(pretender("2.9.10"))
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    monkeypatch.setattr(programs, "FOLDER", tmp_path / "cache")
    monkeypatch.setattr(nats_program.platform, "system", lambda: "Linux")
    monkeypatch.setattr(nats_program.platform, "machine", lambda: "aarch64")
    return program


@asynccontextmanager
async def releases(monkeypatch, fault=None):
    """A stand-in for the makers' site. Yields the files that were asked for."""
    name, asked = f"nats-server-v{RELEASE}-linux-arm64", []
    program = b"\x7fELF for another machine" if fault == "cannot run" else pretender(RELEASE)
    with tarfile.open(fileobj=(archive := io.BytesIO()), mode="w:gz") as tar:
        entry = tarfile.TarInfo(f"{name}/nats-server")
        entry.size = len(program)
        tar.addfile(entry, io.BytesIO(program))
    digest = hashlib.sha256(archive.getvalue()).hexdigest()
    files = {
        "SHA256SUMS": f"{'0' * 64}  {name}.zip\n{digest}  {name}.tar.gz\n".encode(),
        f"{name}.tar.gz": archive.getvalue() + (b"\0" if fault == "altered" else b""),
    }

    async def redirect(request):
        asked.append(file := request.match_info["file"])
        raise web.HTTPNotFound if fault == "missing" else web.HTTPFound(f"/assets/{file}")

    async def asset(request):
        return web.Response(body=files[request.match_info["file"]])

    routes = web.get(f"/v{RELEASE}/{{file}}", redirect), web.get("/assets/{file}", asset)
    async with serving(*routes) as url:
        monkeypatch.setenv("NATS_DOWNLOAD_URL", url)
        yield asked


async def test_the_makers_release_is_fetched_once_and_preferred(installed, monkeypatch):
    async with releases(monkeypatch) as asked:
        found = [await asyncio.to_thread(find_nats) for _ in range(2)]
    assert {each.path for each in found} == {str(programs.FOLDER / f"nats-server-{RELEASE}")}
    assert len(asked) == 2

    installed.write_bytes(pretender("2.100.0"))
    assert find_nats() == (str(installed), (2, 100))


@pytest.mark.parametrize("fault", ["altered", "missing", "cannot run"])
async def test_a_bad_download_leaves_the_systems_package_and_is_not_repeated(
    installed, monkeypatch, fault
):
    async with releases(monkeypatch, fault) as asked:
        found = [await asyncio.to_thread(find_nats) for _ in range(2)]
    assert found == [(str(installed), (2, 9))] * 2
    assert asked.count("SHA256SUMS") == 1


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
async def test_a_proxy_that_cannot_be_used_leaves_the_systems_package(
    installed, monkeypatch, scheme
):
    async with releases(monkeypatch, "missing"):
        monkeypatch.setenv("all_proxy", os.environ["NATS_DOWNLOAD_URL"].replace("http", scheme))
        assert await asyncio.to_thread(find_nats) == (str(installed), (2, 9))


async def test_a_mirror_is_tried_at_once_after_another_site_has_failed(installed, monkeypatch):
    async with releases(monkeypatch, "missing"):
        assert (await asyncio.to_thread(find_nats)).path == str(installed)
        async with releases(monkeypatch):
            assert (await asyncio.to_thread(find_nats)).path.endswith(RELEASE)


def test_a_program_that_cannot_be_fetched_gets_the_command_that_installs_it(monkeypatch):
    monkeypatch.setattr(programs.shutil, "which", lambda *_, **__: None)
    with pytest.raises(SetupError, match="Install it: curl"):
        programs.find_program("nats-server")
