import pytest

from sxmtest.rig import make_rig


@pytest.fixture
def rig(tmp_path):
    made = []

    def make(*arguments, **options):
        made.append(make_rig(tmp_path / str(len(made)), *arguments, **options))
        return made[-1]

    yield make
    for each in made:
        each.close()
