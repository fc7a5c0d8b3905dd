"""Requests generated from the OpenAPI document, against a simulated board."""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st

from shared_board import shared_board
from sxmtest.harness import eventually

pytestmark = pytest.mark.xdist_group("api-fuzz")

# For a longer hunt: SXMCTL_API_EXAMPLES=100, with --timeout 0.
EXAMPLES = int(os.environ.get("SXMCTL_API_EXAMPLES", 3))
NOT_NUMBERS = ("NaN", "Infinity", "-Infinity", "1e999", "-1e30", "9" * 400, "true", '"1"')
WITH_A_NUMBER = [
    ("zones/gpu0/curve", '{"points": [[40, 25], [#, 100]]}'),
    ("zones/gpu0/curve", '{"points": [[40, 25], [80, #]]}'),
    ("zones/gpu0/target", '{"target": #}'),
    ("fans/fan0/override", '{"duty": #}'),
    ("fans/fan0/override", '{"duty": 50, "seconds": #}'),
    ("switch/widths", '{"widths": ["keep", "keep", "keep"], "upstream": #}'),
    ("switch/widths", '{"widths": ["keep", "keep", "keep"], "address_width": #}'),
    ("/gpus/limits", '{"watts": #}'),
    ("/gpus/limits", '{"clock": #}'),
    *(
        ("/feed", f'{{"gpus": [{{"part": "gpu0", "{key}": #}}]}}')
        for key in ("temperature", "memory_temperature", "power", "xid", "clock")
    ),
]


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    with shared_board(tmp_path_factory.mktemp("api-fuzz")) as both:
        yield both


def test_absurd_numbers_are_refused_before_they_reach_the_mcu(stage):
    _, daemon = stage
    for route, body in WITH_A_NUMBER:
        path = f"/api/v1{route}" if route.startswith("/") else daemon.path(route)
        for number in NOT_NUMBERS:
            reply = daemon.http.put(path, content=body.replace("#", number))
            assert reply.status_code == 422, (body, number)
            assert "bad request" not in reply.text  # the firmware's words


def test_generated_requests_get_documented_answers(stage):
    import schemathesis
    from schemathesis.specs.openapi import checks

    sim, daemon = stage
    schemathesis.serializer.alias("application/zip", "application/octet-stream")
    board = daemon.board()
    real = {"id": [board["id"]], "zone": list(board["zones"]), "fan": list(board["fans"])}
    schema = schemathesis.openapi.from_dict(daemon.http.get("/openapi.json").json())
    conformance = [checks.status_code_conformance, checks.content_type_conformance]
    conformance += [checks.response_schema_conformance]
    succeeded = set()

    def exercise(operation, mode):
        @seed(0)
        @settings(
            max_examples=EXAMPLES, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
        )
        @given(operation.as_strategy(generation_mode=mode), st.data())
        def send(case, data):
            for name in real.keys() & case.path_parameters.keys():
                case.path_parameters[name] = data.draw(st.sampled_from(real[name]))
            headers = {"Authorization": daemon.http.headers["Authorization"]}
            reply = case.call(daemon.url, headers=headers, timeout=60)
            assert reply.status_code < 500 or reply.status_code == 503, reply.text
            case.validate_response(reply, checks=conformance)
            if reply.status_code < 300:
                succeeded.add(operation.label)

        send()

    # A stream has no end, and after a restart there would be no board to go on with.
    for found in schema.exclude(path_regex="/(stream|restart)$").get_all_operations():
        operation = found.ok()
        exercise(operation, schemathesis.GenerationMode.POSITIVE)
        if operation.body or operation.query:
            exercise(operation, schemathesis.GenerationMode.NEGATIVE)
        eventually(lambda: not daemon.board()["power_control"]["busy"])

    assert "PUT /api/v1/boards/{id}/fans/{fan}/override" in succeeded
    assert "POST /api/v1/boards/{id}/power" in succeeded
    assert sim.truth()["mcu"]["boots"] == 1
