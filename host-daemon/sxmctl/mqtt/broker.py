"""Stays connected to the broker, whatever it does, on a thread that nothing has to wait for."""

import asyncio
import contextlib
import logging
import math
import ssl
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

import aiomqtt
from aiomqtt.exceptions import MqttConnectError

from sxmctl.api.context import Context
from sxmctl.config import Mqtt
from sxmctl.mqtt.publisher import Publisher
from sxmctl.mqtt.switch import PowerSwitch
from sxmctl.mqtt.topics import OFFLINE, Topics

log = logging.getLogger(__name__)
# The library would repeat each failure at each attempt.
_library_log = logging.Logger("aiomqtt", logging.CRITICAL)

_STEP_S = 0.5
_ANSWER_S = 10.0
_KEEPALIVE_S = 20
_FIRST_RETRY_S, _LAST_RETRY_S = 1.0, 30.0
_FAREWELL_S = 3.0
_SAME_LINE_AFTER_S = 600

Result = TypeVar("Result")


class _Unjoined(ThreadPoolExecutor):
    """Python's exit waits for a pool's threads, and one may be stuck in DNS or a TLS handshake."""

    def submit(self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future = Future[Result]()
        future.set_running_or_notify_cancel()

        def run() -> None:
            try:
                future.set_result(fn(*args, **kwargs))
            except Exception as error:
                future.set_exception(error)

        threading.Thread(target=run, name="mqtt call", daemon=True).start()
        return future


def _cause(error: Exception, password: str | None) -> str:
    if isinstance(error, MqttConnectError):
        is_padded = password and password != password.strip()
        hint = ", which begins or ends with a space" if is_padded else ""
        return f"refuses the connection ({error.rc}); check `username` and `password`{hint}"
    if isinstance(error, aiomqtt.MqttError):
        return f"is out of reach ({error}); check that it runs, and `host`, `port` and `tls`"
    return f"was left after an unexpected {error!r}"


class Broker:
    def __init__(
        self,
        config: Mqtt,
        password: str | None,
        tls: ssl.SSLContext | None,
        topics: Topics,
        context: Context,
    ) -> None:
        self._config, self._password, self._tls, self._topics = config, password, tls, topics
        self._port = config.port or (8883 if tls else 1883)
        self._fleet = context.fleet
        self._switch = PowerSwitch(context, config.force_power_off)
        self._stopping = threading.Event()
        self._is_connected = False
        self._last_line = ""
        self._logged_at: dict[str, float] = {}

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=asyncio.run, args=[self._run()], name="mqtt", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            if self._is_connected:  # if it takes longer, the last will says the same
                thread.join(_FAREWELL_S)

    async def _run(self) -> None:
        loop = asyncio.get_running_loop()
        loop.set_default_executor(_Unjoined())
        # A connection that was given up on may still fail, with nobody left to hear of it.
        loop.set_exception_handler(lambda _, details: log.debug("MQTT: %s", details["message"]))
        retry_s = _FIRST_RETRY_S
        while not self._stopping.is_set():
            began = time.monotonic()
            try:
                await self._connect()
            except Exception as error:  # the daemon must go on, and so must this
                self._report_failure(_cause(error, self._password))
            if time.monotonic() - began > _LAST_RETRY_S:
                retry_s = _FIRST_RETRY_S
            await asyncio.to_thread(self._stopping.wait, retry_s)
            retry_s = min(2 * retry_s, _LAST_RETRY_S)

    async def _connect(self) -> None:
        client = aiomqtt.Client(
            self._config.host,
            self._port,
            username=self._config.username,
            password=self._password,
            tls_context=self._tls,
            protocol=aiomqtt.ProtocolVersion.V5,
            # Always the same, so that a dead connection's will comes before our next `online`.
            identifier=f"sxmctl{self._topics.daemon_id}",
            will=aiomqtt.Will(self._topics.daemon_availability, OFFLINE, qos=1, retain=True),
            keepalive=_KEEPALIVE_S,
            timeout=_ANSWER_S,
            max_queued_incoming_messages=1000,
            logger=_library_log,
        )
        async with client:
            publisher = Publisher(client, self._config, self._topics, self._fleet, self._switch)
            listening = asyncio.create_task(publisher.listen())
            self._is_connected = True
            try:
                await publisher.subscribe()
                while not self._stopping.is_set():
                    # Also before the first step, which must know what the broker has retained.
                    await asyncio.wait([listening], timeout=_STEP_S)
                    if listening.done():
                        raise listening.exception() or aiomqtt.MqttError("it hung up")
                    await publisher.step()
                    self._report(logging.INFO, "is connected")
            finally:
                listening.cancel()
                with contextlib.suppress(aiomqtt.MqttError):
                    await publisher.leave()
                self._is_connected = False

    def _report_failure(self, cause: str) -> None:
        """A connection that keeps coming and going must not fill the log either."""
        since_s = time.monotonic() - self._logged_at.get(cause, -math.inf)
        if since_s > _SAME_LINE_AFTER_S and not self._stopping.is_set():
            self._logged_at[cause] = time.monotonic()
            self._report(logging.WARNING, f"{cause}. Retrying in the background")

    def _report(self, level: int, line: str) -> None:
        if line != self._last_line:
            self._last_line = line
            log.log(level, "the MQTT broker %s port %d %s", self._config.host, self._port, line)
