import pytest

from sxmctl.cli.fan import parse_duration, parse_percent, parse_points
from sxmctl.cli.history import history
from sxmctl.cli.options import DEFAULT_URL
from sxmctl.cli.simulate import _demo_hints
from sxmctl.client.api import Api
from sxmctl.curves import low_curve_warning
from sxmctl.errors import BadInputError


@pytest.mark.parametrize(
    "words",
    [["40:25", "80:100"], ["40:25 80:100"], ["40C:25%,", "80°c:100%"], ["40.0:25", "80:100"]],
)
def test_points_as_people_type_them(words):
    assert parse_points(words) == [[40, 25], [80, 100]]


@pytest.mark.parametrize(
    ("points", "advice"),
    [
        ("40:0.25 80:1", "did you mean 40:25 80:100?"),
        ("104:25 150:100", "only 25% at 80 °C"),
        ("40:0 140:100", "only 40% at 80 °C"),
        ("20:0 30:0", "only 0%"),
    ],
)
def test_a_low_curve_gets_a_warning(points, advice):
    assert advice in low_curve_warning(parse_points([points]))


@pytest.mark.parametrize("points", ["40:25 80:100", "40:0 60:0 80:50", "90:60 100:100"])
def test_a_usual_curve_gets_none(points):
    assert low_curve_warning(parse_points([points])) is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("90s", 90), ("10m", 600), ("10 min", 600), ("1H30M", 5400), ("0.5h", 1800)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == seconds


@pytest.mark.parametrize(
    ("parse", "text"),
    [
        *((parse_duration, text) for text in ("10", "0s", "25h", "10ms", "soon", "")),
        *((parse_percent, text) for text in ("101", "-1", "nan", "1e2", "")),
        *((parse_points, [text]) for text in ("40:25", "40:50 80:20", "40 25", "nan:1 2:3")),
    ],
)
def test_nonsense_is_refused(parse, text):
    with pytest.raises(BadInputError):
        parse(text)


@pytest.mark.parametrize(("file", "flag"), [("out.csv", "--csv"), ("Out.JSON", "--json")])
def test_history_takes_no_file_and_says_how_to_save_one(file, flag):
    with pytest.raises(BadInputError, match=f"{flag} > {file}"):
        history(["gpu0.power", file], url="http://daemon.invalid")


def test_a_demo_with_a_folder_of_its_own_says_how_commands_find_the_token(tmp_path):
    banner = _demo_hints(DEFAULT_URL, "http://sim", tmp_path)
    assert f"and its token:\n  export SXMCTL_STATE={tmp_path}\n" in banner


def test_a_port_that_would_wrap_is_refused_before_any_connection():
    with pytest.raises(BadInputError, match="65535"):
        Api("127.0.0.1:99999", "token")
