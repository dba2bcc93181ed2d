"""A pytest plugin that points kazoo's own tests at the servers in ENSEMBLE.

It takes the place of the module with which kazoo starts its servers. A test that
stops a server, or needs one with TLS, is skipped.
"""

import os
import sys
import types
from typing import NoReturn

import pytest


def needs_control(*_: object) -> NoReturn:
    pytest.skip("controls the server")


class Server:
    running = True
    stop = run = needs_control

    def __init__(self, address: str) -> None:
        self.address = address


class Ensemble(list[Server]):
    get_ssl_client_configuration = needs_control

    def __init__(self, **_: object) -> None:
        super().__init__(map(Server, os.environ["ENSEMBLE"].split(",")))

    def terminate(self) -> None:
        """The servers belong to whoever started them."""

    def get_logs(self) -> list[str]:
        return []


launcher = types.ModuleType("kazoo.testing.common")
launcher.ZookeeperCluster = Ensemble
sys.modules[launcher.__name__] = launcher
