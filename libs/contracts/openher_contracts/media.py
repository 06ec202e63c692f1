"""Voice messages and photos. A message has at most one file, which goes by the message's id."""

from pydantic import ConfigDict

from openher_contracts.base import Contract


class File(Contract):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    content_type: str
    data: bytes
    synthetic: bool
