"""The end of a route that names a message."""

from starlette.convertors import PathConvertor, register_url_convertor


class _AnyText(PathConvertor):
    regex = r"[\s\S]*"  # an id may hold slashes and line breaks


register_url_convertor("any_text", _AnyText())
MESSAGE_ID = "{id:any_text}"
