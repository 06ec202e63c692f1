"""The checks, in order."""

import platform
from importlib.metadata import version

from openher_cli.doctor import chat, media, parts
from openher_cli.doctor.report import Report
from openher_host.system import load_chat_models
from openher_models.chat.chain import ModelChain
from openher_models.media.choice import open_media_providers
from openher_models.settings import ModelSettings
from openher_runtime.errors import SetupError
from openher_runtime.settings import Settings, load


async def run_doctor(settings: Settings) -> int:
    report = Report()
    report.hide_secrets_of(settings)
    system = f"{platform.system()} {platform.machine()}, Python {platform.python_version()}"
    report.line("", "openher", f"{version('openher')} on {system}")
    await report.check("bus", parts.bus(settings))
    await report.check("services", parts.services(settings))
    await report.check("store", parts.store(settings))
    try:
        model_settings = load(ModelSettings)
    except SetupError as error:
        report.fail("model", error)
    else:
        report.hide_secrets_of(model_settings)
        await _check_chat(report, settings)
        await report.check("embeddings", parts.embeddings(model_settings))
        await _check_media(report, model_settings)
    await report.check("everos", parts.everos(settings))
    return int(report.has_failures)


async def _check_chat(report: Report, settings: Settings) -> None:
    try:
        async with load_chat_models(settings) as models:
            for place, model in enumerate(models.reply.models):
                name = "fallback" if place else "model"
                await report.check(name, chat.reply(model, settings), of=model.label)
            critic, notes = models.critic, models.notes
            await report.check("critic", chat.critic(critic, settings), of=_first_of(critic))
            await report.check("notes", chat.notes(notes), of=_first_of(notes))
    except SetupError as error:
        report.fail("model", error)


def _first_of(chain: ModelChain) -> str:
    return chain.models[0].label if chain else ""


async def _check_media(report: Report, settings: ModelSettings) -> None:
    try:
        async with open_media_providers(settings) as providers:
            trial = media.MediaTrial(providers)
            await report.check("voice", trial.voice())
            await report.check("transcription", trial.transcription())
            await report.check("photos", trial.photos())
    except SetupError as error:
        report.fail("media", error)
