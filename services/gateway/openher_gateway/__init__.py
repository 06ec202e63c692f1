"""The gateway: what clients connect to. It signs users in, limits them, and admits their messages.

`http` and `ws` are the channels. The rest, which they call, knows nothing of the web.
"""
