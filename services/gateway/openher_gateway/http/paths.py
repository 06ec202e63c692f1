"""The path parameter for a message's id, which must end its route."""

from starlette.convertors import PathConvertor, register_url_convertor


class _AnyText(PathConvertor):
    regex = r"[\s\S]*"  # an id may hold slashes and line breaks


register_url_convertor("any_text", _AnyText())
MESSAGE_ID = "{id:any_text}"
