"""The plan's line for the PCIe switch. It is null on a board that has none."""

from typing import NamedTuple


class ChipRow(NamedTuple):
    device: int  # its PCI device id
    port_mask: int
    refused_revisions: tuple[int, ...]
    enabled_register: int
    split_register: int
    split_mask: int
    upstream_register: int
    upstream_mask: int


class ChipTable(NamedTuple):
    programmable: list[ChipRow]
    newer: list[int]  # the ids of Broadcom's later switches, which are only named


class LinkRow(NamedTuple):
    port: int
    lanes: int
    part: int | None  # None for the host


class SwitchSection(NamedTuple):
    bus: str
    channel: int | None
    address: int
    taken: list[int]  # the addresses of the other chips that a transfer to the switch can reach
    address_width: int | None
    table: ChipTable
    links: list[LinkRow]
    training_ms: int  # how long a link may be narrow before that is a fault
