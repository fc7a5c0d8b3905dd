from card_fixtures import sxmctl, sysfs  # noqa: F401
from gpu_rig import host, library, v100s  # noqa: F401
from setup_rig import setting_up  # noqa: F401
