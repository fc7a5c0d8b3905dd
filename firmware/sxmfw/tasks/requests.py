"""Carries out the requests that are too rare to stay in memory. None of them turns power off."""

import json

from sxmfw.common.errors import RefusalError
from sxmfw.tasks.upload import Upload
from sxmproto import curve, messages
from sxmproto.catalogue.reasons import switch as switch_reasons
from sxmproto.catalogue.reasons import system as reasons
from sxmproto.messages import whole_number
from sxmproto.telemetry import LARGEST

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from sxmfw.controller import Controller
    from sxmfw.tasks.installer import Installer


class Requests:
    """Each module is imported by the request that needs it, so that no tick waits for them all."""

    def __init__(self, controller: "Controller") -> None:
        self.installer: Installer | None = None
        self.restart_wanted = False
        self._controller = controller
        self._upload = Upload(controller.write_budget)

    def answer(self, operation: int, body: bytes) -> None:
        if operation == messages.UPLOAD:
            self._upload.append(*messages.unpack_upload(body))
        elif operation == messages.UPDATE_PIECE:
            self._updating().accept(*messages.unpack_upload(body))
        elif operation in (messages.SET_CURVE, messages.SET_TARGET, messages.SET_POLICY):
            self._change_setting(operation, json.loads(body))
        elif operation in (messages.STORE_BOARD, messages.BEGIN_UPDATE, messages.RESTART):
            self._prepare_restart(operation, json.loads(body))
        elif operation == messages.START_JOB:
            self._start_job(json.loads(body))
        elif operation == messages.RENEW_LEASE:
            self._renew_lease(json.loads(body))
        elif operation == messages.STORE_CALIBRATION:
            self._store_calibration(json.loads(body))
        elif operation == messages.SWITCH_TASK:
            self._start_switch_task(json.loads(body))
        else:
            raise RefusalError(reasons.UNKNOWN_OPERATION)

    def _change_setting(self, operation: int, request: "dict[str, Any]") -> None:
        from sxmfw.tasks import preferences

        controller = self._controller
        if operation == messages.SET_POLICY:
            if request["policy"] not in messages.POLICIES:
                raise ValueError(request["policy"])
            controller.board.power.check_policy(request["policy"])
            preferences.store(controller, {"policy": request["policy"]})
            return
        zone, points, target = request["zone"], None, None
        if zone not in controller.board.laws:
            raise RefusalError(reasons.NO_SUCH_ZONE, zone)
        if operation == messages.SET_TARGET:
            target = whole_number(request["target"], curve.LOWEST_TARGET, curve.HIGHEST_TARGET)
        elif (points := request["points"]) is not None and (flaw := curve.find_flaw(points)):
            raise RefusalError(*flaw)
        preferences.set_law(controller, zone, points, target)

    def _prepare_restart(self, operation: int, request: "dict[str, Any]") -> None:
        from sxmfw.tasks import restarts

        controller, force = self._controller, request.get("force") is True
        if operation == messages.BEGIN_UPDATE:
            size = whole_number(request["size"], 1, messages.MAX_UPDATE_SIZE)
            sha256 = str(request["sha256"])
            restarts.refuse_to_update(controller)
            restarts.end_trial(controller)
            self._begin_update(size, sha256)
            return
        if operation == messages.STORE_BOARD:
            size = whole_number(request["source_size"], 1, messages.MAX_BOARD_SIZE)
            watched = request.get("watched") is True
            try:
                self._check_upload(request["crc32"])
                restarts.try_board_file(controller, self._upload, size, watched, force)
            finally:
                self._upload.discard()
        elif request["into"] == "update":
            self._updating().require_done()
            restarts.try_update(controller)
        elif request["into"] in ("repl", "bootloader"):
            restarts.stop_firmware(controller, request["into"], force)
        else:
            raise ValueError(request["into"])
        self.restart_wanted = True

    def _begin_update(self, size: int, sha256: str) -> None:
        from sxmfw.tasks.installer import Installer
        from sxmfw.tasks.trial import idle_slot

        self.abandon()
        self.installer = Installer(idle_slot(self._controller.launcher), size, sha256)

    def abandon(self) -> None:
        """Drops an upload or an update that the host has not finished."""
        self._upload.discard()
        if self.installer:
            self.installer.abandon()

    def _updating(self) -> "Installer":
        if not self.installer:
            raise RefusalError(reasons.NO_UPDATE)
        return self.installer

    def _start_job(self, request: "dict[str, Any]") -> None:
        from sxmfw.tasks import jobs

        controller = self._controller
        if request["name"] == "setup":
            jobs.start_lease(controller, request)
            return
        if request["name"] == messages.BRING_UP:
            jobs.start_bring_up(controller, request)
            return
        fans = [controller.fan_named(name) for name in sorted(set(request.get("fans") or ()))]
        force, relay = request.get("force") is True, request.get("relay") is True
        jobs.start(controller, request["name"], fans, force, relay)

    def _renew_lease(self, request: "dict[str, Any]") -> None:
        from sxmfw.tasks import jobs

        jobs.renew_lease(self._controller, request)

    def _store_calibration(self, request: "dict[str, Any]") -> None:
        """The upload has what was learned of each fan, or null for one that is gone."""
        from sxmfw.tasks import preferences

        try:
            self._check_upload(request["crc32"])
            fans = json.loads(b"".join(self._upload.pieces()))
        finally:
            self._upload.discard()
        for name, learned in fans.items():
            if learned is not None:
                self._controller.fan_named(name)
                for key, value in learned.items():
                    whole_number(value, 0, LARGEST if key == "top" else curve.FULL_DUTY)
        preferences.store_calibration(self._controller, fans)

    def _start_switch_task(self, request: "dict[str, Any]") -> None:
        switch, job, image = self._controller.board.switch, self._controller.job, []
        if not switch:
            raise RefusalError(switch_reasons.NO_SWITCH)
        if request["task"] == "write":
            try:
                if job and job.name == messages.BRING_UP:  # it may turn the power off at any time
                    raise RefusalError(reasons.JOB_RUNNING, messages.BRING_UP)
                self._check_upload(request["crc32"])
                image = list(self._upload.pieces())
            finally:
                self._upload.discard()
            self._controller.write_budget.spend()
        switch.request(request, image)

    def _check_upload(self, crc32: int) -> None:
        if self._upload.whole_crc32 != crc32:
            raise RefusalError(reasons.UPLOAD_INCOMPLETE)
