"""The DMTF schemas in use, and the properties that every resource has."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any

Json = dict[str, Any]

_PUBLISHED_AT = "http://redfish.dmtf.org/schemas/v1"
_VERSIONS = {
    "Chassis": "v1_26_0",
    "ComputerSystem": "v1_20_0",
    "EnvironmentMetrics": "v1_3_0",
    "Fan": "v1_5_0",
    "LeakDetector": "v1_0_0",
    "LogEntry": "v1_15_0",
    "LogService": "v1_4_0",
    "Manager": "v1_19_0",
    "Message": "v1_1_0",
    "Power": "v1_7_0",
    "PowerSubsystem": "v1_1_0",
    "PowerSupply": "v1_5_0",
    "PowerSupplyMetrics": "v1_0_0",
    "Pump": "v1_0_0",
    "Sensor": "v1_8_0",
    "ServiceRoot": "v1_16_0",
    "Session": "v1_7_0",
    "SessionService": "v1_1_0",
    "Thermal": "v1_7_0",
    "ThermalMetrics": "v1_3_0",
    "ThermalSubsystem": "v1_3_0",
}
_COLLECTED = (
    "Chassis",
    "ComputerSystem",
    "Fan",
    "LeakDetector",
    "LogEntry",
    "LogService",
    "Manager",
    "PowerSupply",
    "Pump",
    "Sensor",
    "Session",
)


def odata_type(schema: str) -> str:
    return f"#{schema}.{_VERSIONS[schema]}.{schema}"


def link(uri: str) -> Json:
    return {"@odata.id": uri}


def resource(schema: str, uri: str, name: str) -> Json:
    identifier = uri.rpartition("/")[2]
    return link(uri) | {"@odata.type": odata_type(schema), "Id": identifier, "Name": name}


def collection(schema: str, uri: str, name: str, identifiers: Iterable[str]) -> Json:
    members = [link(f"{uri}/{identifier}") for identifier in identifiers]
    return link(uri) | {
        "@odata.type": f"#{schema}Collection.{schema}Collection",
        "Name": name,
        "Members@odata.count": len(members),
        "Members": members,
    }


def array_members(array_uri: str, members: Iterable[tuple[str, Json]]) -> list[Json]:
    """Names the members of an array inside a resource. Each one's URI ends in its index."""
    return [
        link(f"{array_uri}/{index}") | {"MemberId": str(index), "Name": name} | properties
        for index, (name, properties) in enumerate(members)
    ]


def timestamp(time: datetime) -> str:
    return time.isoformat(timespec="seconds")


def json_schema_url(payload: Json) -> str:
    namespace = payload["@odata.type"].removeprefix("#").rpartition(".")[0]
    return f"{_PUBLISHED_AT}/{namespace}.json"


def _reference(schema: str, *namespaces: str, alias: str = "") -> str:
    named = f' Alias="{alias}"' if alias else ""
    includes = "".join(f'<edmx:Include Namespace="{each}"{named}/>' for each in namespaces)
    return f'<edmx:Reference Uri="{_PUBLISHED_AT}/{schema}_v1.xml">{includes}</edmx:Reference>'


def metadata_document() -> str:
    container = "ServiceRoot.v1_0_0"
    references = [
        _reference("RedfishExtensions", "RedfishExtensions.v1_0_0", alias="Redfish"),
        _reference("Resource", "Resource", "Resource.v1_0_0"),
        _reference("PhysicalContext", "PhysicalContext"),
        *(_reference(f"{each}Collection", f"{each}Collection") for each in _COLLECTED),
    ]
    for schema, version in _VERSIONS.items():
        extra = [container] if schema == "ServiceRoot" else []
        references.append(_reference(schema, schema, f"{schema}.{version}", *extra))
    return "\n".join(
        [
            '<?xml version="1.0" encoding="UTF-8"?>',
            '<edmx:Edmx xmlns:edmx="http://docs.oasis-open.org/odata/ns/edmx" Version="4.0">',
            *references,
            "<edmx:DataServices>",
            '<Schema xmlns="http://docs.oasis-open.org/odata/ns/edm" Namespace="Service">',
            f'<EntityContainer Name="Service" Extends="{container}.ServiceContainer"/>',
            "</Schema>",
            "</edmx:DataServices>",
            "</edmx:Edmx>",
        ]
    )
