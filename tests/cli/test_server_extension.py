from unittest.mock import Mock

import pytest
from jupyter_server.extension.manager import ExtensionPackage
from jupyter_server.services.kernels.connection.channels import ZMQChannelsWebsocketConnection as Usual
from jupyter_server.services.kernels.websocket import KernelWebsocketHandler

from tflviz.cli.server_extension import PromptConnection


class SitesOwn(Usual):
    pass


@pytest.mark.parametrize(("configured", "used"), [(Usual, PromptConnection), (SitesOwn, SitesOwn)])
def test_only_the_usual_connection_is_replaced(configured, used):
    server = Mock()
    server.web_app.settings = {"kernel_websocket_connection_class": configured}
    ExtensionPackage(name="tflviz.cli.server_extension", enabled=True).load_all_points(server)
    assert server.web_app.settings["kernel_websocket_connection_class"] is used


def test_the_connection_turns_the_delay_off_and_connects(monkeypatch):
    monkeypatch.setattr(Usual, "connect", lambda self: "connected")
    handler = Mock(KernelWebsocketHandler)
    assert PromptConnection(websocket_handler=handler).connect() == "connected"
    handler.set_nodelay.assert_called_once_with(True)
