"""Starts publishing. A mistake on this host stops the daemon's start; the broker's never do."""

import contextlib
from collections.abc import Iterator

from sxmctl.api.context import Context
from sxmctl.config import Mqtt
from sxmctl.mqtt.prerequisites import checked_password_and_tls
from sxmctl.mqtt.topics import Topics, daemon_id


@contextlib.contextmanager
def publishing(config: Mqtt, context: Context) -> Iterator[None]:
    password, tls = checked_password_and_tls(config)
    from sxmctl.mqtt.broker import Broker

    topics = Topics(config.topic_prefix, config.discovery_prefix, daemon_id(context.folder))
    with Broker(config, password, tls, topics, context).running():
        yield
