"""A real broker on loopback, and a client that reads it as Home Assistant does."""

import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

import paho.mqtt.client as paho

from sxmtest.harness import eventually

USER, PASSWORD = "Rig-Owner", "Null #1: it's Sécret"


class Mosquitto:
    """It is down until `start`."""

    def __init__(self, folder, program):
        self._folder = folder
        self._program = program(shutil.which("mosquitto") or "/usr/sbin/mosquitto")
        self._reserved, self._watchers, self._settings = [], [], []
        self.process = None
        passwords = folder / "passwords"
        subprocess.run(
            [program("mosquitto_passwd"), "-c", "-b", passwords, USER, PASSWORD], check=True
        )
        # Started by root, it would become a user who cannot read this folder.
        self._settings += ["user root", "set_tcp_nodelay true", f"password_file {passwords}"]
        self.port = self.add_listener()

    def add_listener(self, *settings):
        """The port stays ours while the broker is down."""
        reserved = socket.socket()
        reserved.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        reserved.bind(("127.0.0.1", 0))
        self._reserved.append(reserved)
        self._settings += [f"listener {reserved.getsockname()[1]} 127.0.0.1", *settings]
        return reserved.getsockname()[1]

    def start(self):
        """With nothing retained."""
        config, log = self._folder / "mosquitto.conf", self._folder / "mosquitto.txt"
        config.write_text("\n".join(self._settings) + "\n")
        with log.open("w") as file:
            self.process = subprocess.Popen([self._program, "-c", config], stderr=file)
        self.log = log.read_text
        eventually(lambda: " running" in self.log() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()

    def kill(self):
        for watcher in self._watchers:
            watcher.client.disconnect()
            watcher.client.loop_stop()
        self._watchers = []
        if self.process:
            self.process.kill()
            self.process.wait()

    def close(self):
        self.kill()
        for reserved in self._reserved:
            reserved.close()

    def has_a_caller(self):
        """The kernel completes a connection even while the broker is stopped."""
        return re.search(rf":{self.port:04X} \S+ 01 ", Path("/proc/net/tcp").read_text())

    def watch(self):
        self._watchers.append(Watcher(self.port))
        return self._watchers[-1]

    def section(self, **keys):
        """For the daemon's config file."""
        keys = {"port": self.port, "username": USER, "password": PASSWORD, "interval_s": 1} | keys
        lines = [f"  {key}: {json.dumps(each)}\n" for key, each in keys.items() if each is not None]
        return "nvml: false\nmqtt:\n  host: 127.0.0.1\n" + "".join(lines)


class Watcher:
    def __init__(self, port):
        self.messages, self.latest = [], {}
        self.client = paho.Client(paho.CallbackAPIVersion.VERSION2)
        self.client.username_pw_set(USER, PASSWORD)
        self.client.on_message = self._receive
        self.client.connect("127.0.0.1", port)
        self.client.subscribe("#")
        self.client.loop_start()
        self.publish("marker", "here")  # it comes back after all that is retained
        eventually(lambda: "marker" in self.latest)

    def _receive(self, client, userdata, message):
        self.messages.append((message.topic, message.payload.decode(errors="replace")))
        self.latest = self.latest | dict(self.messages[-1:])

    def publish(self, topic, payload, retain=False):
        self.client.publish(topic, payload, qos=1, retain=retain).wait_for_publish(30)

    def configs(self):
        """By entity, such as sensor/sxmctl_ID/gpu0-power."""
        return {
            "/".join(topic.split("/")[-4:-1]): json.loads(payload)
            for topic, payload in self.latest.items()
            if topic.endswith("/config") and payload
        }

    def config(self, board_id, object_id):
        topic = rf".*/sxmctl_{board_id}/{object_id}/config"
        found = [each for key, each in self.latest.items() if re.fullmatch(topic, key) and each]
        return json.loads(found[0]) if found else None

    def shown(self, board_id, object_id):
        """The entity's state, by the topics and the template of its discovery message."""
        if not (config := self.config(board_id, object_id)):
            return "absent"
        assert config["availability_mode"] == "all"
        if any(self.latest.get(each["topic"]) != "online" for each in config["availability"]):
            return "unavailable"
        key = re.fullmatch(r"{{ value_json\.get\('([\w.]+)'\) }}", config["value_template"])[1]
        value = json.loads(self.latest.get(config["state_topic"], "{}")).get(key)
        return "unknown" if value is None else value

    def sees(self, board_id, object_id, expected):
        eventually(lambda: self.shown(board_id, object_id) == expected)
