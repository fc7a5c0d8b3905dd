"""GPUs that appear after the daemon's start."""

import pytest

from gpu_rig import DISPLAY, bindings
from sxmctl.gpus import nvml


def tell_the_kernel(gpus):
    for gpu in gpus:
        (nvml.KERNEL_GPUS / gpu["pci"][4:].lower()).mkdir(parents=True, exist_ok=True)


def count_starts(library):
    starts = []
    library.before_call = lambda name: name == "InitWithFlags" and starts.append(name)
    return starts


@pytest.mark.parametrize("late", ["bound", "other"])
def test_a_gpu_that_is_new_to_the_kernel_is_picked_up_at_once(host, library, late):
    machine, starts = host(bindings(library.gpus)), count_starts(library)
    gpu = library.gpus.pop() if late == "bound" else DISPLAY
    tell_the_kernel(library.gpus)
    machine.gpu_service.set_limits([], {"watts": 200})
    machine.run(70)
    assert len(starts) == 1  # a machine that lacks nothing is left alone
    library.gpus.append(gpu)
    tell_the_kernel(library.gpus)
    machine.run(2)
    assert gpu["uuid"] in [each.uuid for each in machine.listed()]
    assert (None in machine.fed(), machine.caps("watts")[:4]) == (False, [200] * 4)


@pytest.mark.parametrize("kernel_has_it", [True, False])
def test_a_gpu_that_comes_with_no_sign_is_picked_up_within_30_s(host, library, kernel_has_it):
    machine = host(bindings(library.gpus))
    tell_the_kernel(library.gpus * kernel_has_it)
    gpu = library.gpus.pop()
    machine.run(130)
    library.gpus.append(gpu)
    machine.run(31)
    assert (None in machine.fed(), machine.criticals()) == (False, [])


def test_an_xid_outlasts_a_restart_of_nvml(host, library):
    machine = host()
    tell_the_kernel(library.gpus)
    machine.run(2)
    library.xids.append((library.gpus[1]["uuid"], 48))
    tell_the_kernel([DISPLAY])
    machine.run(1)
    assert [gpu.xid for gpu in machine.listed()] == [None, 48, None, None]
