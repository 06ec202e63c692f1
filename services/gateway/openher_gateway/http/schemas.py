"""Serves the JSON Schema of the frames, and AsyncAPI for the socket and the being events."""

from importlib.metadata import version
from typing import Any, get_args

from fastapi import APIRouter
from pydantic import BaseModel, TypeAdapter
from pydantic.json_schema import models_json_schema

from openher_contracts.being_events import BeingEvent
from openher_contracts.frames import Hello, Say, ServerFrame

router = APIRouter(include_in_schema=False)

_SOCKET = "/v1/beings/{persona}/ws"
_CLIENT: tuple[Any, ...] = (Hello, Say)
_SERVER = get_args(ServerFrame)
_EVENTS = get_args(BeingEvent)


@router.get("/frames.schema.json")
def frames_schema() -> dict[str, Any]:
    frames: TypeAdapter[Any] = TypeAdapter(Hello | Say | ServerFrame)
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": "An OpenHer frame", **frames.json_schema()}


@router.get("/asyncapi.json")
def asyncapi() -> dict[str, Any]:
    _, schemas = models_json_schema(
        [(model, "validation") for model in (*_CLIENT, *_SERVER, *_EVENTS)],
        ref_template="#/components/schemas/{model}",
    )
    channels = {
        "socket": {
            "address": _SOCKET,
            "parameters": {"persona": {}},
            "messages": _messages(*_CLIENT, *_SERVER),
        }
    }
    operations = {
        "hear": _operation("receive", "socket", *_CLIENT),
        "tell": _operation("send", "socket", *_SERVER),
    }
    for event in _EVENTS:
        name = event.__name__
        subject = event.model_fields["type"].default
        channels[name] = {"address": subject, "messages": _messages(event)}
        operations[name] = _operation("send", name, event)
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "OpenHer", "version": version("openher")},
        "defaultContentType": "application/json",
        "channels": channels,
        "operations": operations,
        "components": {"schemas": schemas["$defs"]},
    }


def _messages(*models: type[BaseModel]) -> dict[str, Any]:
    names = (model.__name__ for model in models)
    return {name: {"payload": {"$ref": f"#/components/schemas/{name}"}} for name in names}


def _operation(action: str, channel: str, *models: type[BaseModel]) -> dict[str, Any]:
    path = f"#/channels/{channel}"
    messages = [{"$ref": f"{path}/messages/{model.__name__}"} for model in models]
    return {"action": action, "channel": {"$ref": path}, "messages": messages}
