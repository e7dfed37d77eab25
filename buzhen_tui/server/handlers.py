"""Which function answers which request."""

from typing import get_type_hints

from buzhen_tui.server import changes, driving, reading, setting_up, status
from buzhen_tui.server.connection import Handler

# A handler is a public coroutine of these modules; the type of its `ask` is its request.
HANDLERS: dict[type, Handler] = {
    get_type_hints(handler)["ask"]: handler
    for module in (changes, driving, reading, setting_up, status)
    for handler in vars(module).values()
    if callable(handler) and "ask" in getattr(handler, "__annotations__", ())
}
