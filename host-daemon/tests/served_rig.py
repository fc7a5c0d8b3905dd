"""The daemon's routes over the whole firmware, on a simulated clock."""

import asyncio
import contextlib
import math

import httpx

from sxmctl.api.access import AccessControl
from sxmctl.api.app import create_app
from sxmctl.api.context import Context
from sxmctl.errors import BoardAwayError
from sxmctl.sessions.connection import Connection
from sxmctl.sessions.operation_lock import OperationLock
from sxmctl.state.fleet import Fleet
from sxmctl.state.names import NameStore
from sxmctl.tokens import Scope, Tokens
from sxmtest.rig import make_rig

SESSIONS = "/redfish/v1/SessionService/Sessions"


class Service:
    def __init__(self, rig, folder):
        fleet, self.rig, self.tokens = Fleet(NameStore(folder)), rig, Tokens(folder)
        self.link = Connection(rig.client, rig.client.hello(), "pico", fleet)
        self.board, self.operation_lock = self.link.board, OperationLock()
        self.context = Context(fleet, self, folder, gpus=None, archive=None)
        self.app = AccessControl(create_app(self.context), self.tokens, "127.0.0.1", True)
        self.chassis = f"/redfish/v1/Chassis/{self.board.id}"
        self.system = f"/redfish/v1/Systems/{self.board.id}"
        self.manager = f"/redfish/v1/Managers/{self.board.id}"
        self.entries = f"{self.manager}/LogServices/EventLog/Entries"

    def connection(self, board):
        if not board.linked:
            raise BoardAwayError("unplugged")
        return self.link

    def run(self, seconds):
        self.rig.run(seconds)
        self.link.poll()

    def ask(self, method, path, **arguments):
        transport = httpx.ASGITransport(self.app)
        client = httpx.AsyncClient(transport=transport, base_url="http://127.0.0.1")
        return asyncio.run(asyncio.wait_for(client.request(method, path, **arguments), 30))

    def get(self, path):
        return self.ask("GET", path).raise_for_status().json()

    def view(self):
        return self.get(f"/api/v1/boards/{self.board.id}")

    def write(self, method, route, **arguments):
        token = {"Authorization": f"Bearer {self.tokens.by_scope[Scope.EVERYTHING]}"}
        return self.ask(
            method, f"/api/v1/boards/{self.board.id}/{route}", headers=token, **arguments
        )

    def status(self, path=""):
        status = self.get(f"{self.chassis}/{path}")["Status"]
        return status["State"], status["Health"]

    def unwell(self):
        sensors = [self.get(m["@odata.id"]) for m in self.get(f"{self.chassis}/Sensors")["Members"]]
        found = {sensor["Id"]: sensor["Status"]["Health"] for sensor in sensors}
        return {name: health for name, health in found.items() if health not in ("OK", None)}

    def reset(self, of="chassis", **arguments):
        auth = ("anyone", self.tokens.by_scope[Scope.EVERYTHING])
        action = {"chassis": "Chassis.Reset", "system": "ComputerSystem.Reset"}[of]
        return self.ask("POST", f"{getattr(self, of)}/Actions/{action}", auth=auth, **arguments)

    def log_in(self, scope, **arguments):
        body = {"UserName": "anyone", "Password": self.tokens.by_scope[scope]}
        return self.ask("POST", f"{SESSIONS}/", json=body, **arguments)


@contextlib.contextmanager
def serving(tmp_path, monkeypatch):
    monkeypatch.setattr("sxmctl.state.fleet.STALE_AFTER_S", math.inf)
    with contextlib.ExitStack() as stack:

        def make(profile="pex8749", **options):
            rig = make_rig(tmp_path / "flash", profile, **options)
            stack.callback(rig.close)
            return Service(rig, tmp_path)

        yield make
