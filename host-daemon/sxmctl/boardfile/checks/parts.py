"""Checks the parts, and the switch's links to them."""

from sxmctl.boardfile.checks.walk import fitted_sensors
from sxmctl.boardfile.chips import HostFeed, Smbpbi
from sxmctl.boardfile.kinds import GPU, INPUT, feed_voltages, part_kinds
from sxmctl.boardfile.model import BoardFile
from sxmctl.boardfile.problems import Findings
from sxmctl.wording import unknown
from sxmproto.switch_chips import STATION_LANES, family_of, has_port


def check_parts(board: BoardFile) -> Findings:
    sensors, kinds = fitted_sensors(board), part_kinds(board)
    for name, part in board.parts.items():
        if name == "board" or name in board.fans:
            yield ("parts", name), f"{name} is already the name of the board or of a fan"
        if sum(chip.chip == "host" for chip in part.chips) > 1:
            yield ("parts", name, "chips"), f"{name} lists `host` twice"
        of_a_gpu = [chip.chip for chip in part.chips if isinstance(chip, HostFeed | Smbpbi)]
        if of_a_gpu and kinds[name] != GPU:
            yield ("parts", name, "kind"), f"`{of_a_gpu[0]}` reads a GPU, so {name}'s kind is gpu"
        sees_supply = board.power and any(step.good for step in board.power.sequence[:1])
        if part.fitted and part.overt and not (sees_supply or f"{name}.voltage" in sensors):
            needs = "its voltage, or `good` on the first power step"
            yield (
                ("parts", name, "overt"),
                f"to tell a hot {name} from an unpowered one, add {needs}",
            )
        feeds = feed_voltages(board) or [f"{INPUT}.voltage"]
        needed = (f"{name}.voltage", f"{name}.current", feeds[0])
        if (
            part.fitted
            and part.fuse
            and (lacking := [sensor for sensor in needed if sensor not in sensors])
        ):
            yield (
                ("parts", name, "fuse"),
                f"watching a fuse needs a fitted chip that gives {lacking[0]}",
            )


def check_links(board: BoardFile) -> Findings:
    links = board.switch.links if board.switch else []
    for index, link in enumerate(links):
        assert board.switch
        per_station = family_of(board.switch.chip).ports_per_station
        location, station = ("switch", "links", index), link.port // per_station
        beside = [each for each in links[: index + 1] if each.port // per_station == station]
        if not has_port(board.switch.chip, link.port):
            yield location, f"a {board.switch.chip} has no port {link.port}"
        elif link.port in (each.port for each in beside[:-1]):
            yield location, f"port {link.port} is listed twice"
        elif sum(each.lanes for each in beside) > STATION_LANES:
            first = station * per_station
            yield location, f"the ports from {first} share only {STATION_LANES} lanes"
        elif link.to != "host" and link.to not in board.parts:
            yield location, unknown("part", link.to, ["host", *board.parts])
