"""The sockets' and events' reference documents, generated from the contracts."""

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
_SERVER, _EVENTS = get_args(ServerFrame), get_args(BeingEvent)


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
    socket = {"address": _SOCKET, "parameters": {"persona": {}}, **_messages(*_CLIENT, *_SERVER)}
    channels = {"socket": socket} | {
        event.__name__: {"address": event.model_fields["type"].default, **_messages(event)}
        for event in _EVENTS
    }
    operations = {
        "hear": _operation("receive", "socket", *_CLIENT),
        "tell": _operation("send", "socket", *_SERVER),
        **{event.__name__: _operation("send", event.__name__, event) for event in _EVENTS},
    }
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
    return {"messages": {n: {"payload": {"$ref": f"#/components/schemas/{n}"}} for n in names}}


def _operation(action: str, channel: str, *models: type[BaseModel]) -> dict[str, Any]:
    path = f"#/channels/{channel}"
    messages = [{"$ref": f"{path}/messages/{model.__name__}"} for model in models]
    return {"action": action, "channel": {"$ref": path}, "messages": messages}
