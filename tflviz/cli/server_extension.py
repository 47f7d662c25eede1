"""A Jupyter server extension that sends a kernel's messages to the browser without TCP's usual wait.

A repaint is several small messages. TCP holds the later ones until the browser acknowledges the first, which
during a drag it puts off for 40 ms: longer than drawing the picture takes.
"""

from typing import Any

from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection


class PromptConnection(ZMQChannelsWebsocketConnection):
    def connect(self) -> Any:
        self.websocket_handler.set_nodelay(True)
        return super().connect()


def _jupyter_server_extension_points() -> list[dict[str, str]]:
    return [{"module": __name__}]


def _load_jupyter_server_extension(server: Any) -> None:
    settings = server.web_app.settings
    if settings["kernel_websocket_connection_class"] is ZMQChannelsWebsocketConnection:  # not a site's own
        settings["kernel_websocket_connection_class"] = PromptConnection
