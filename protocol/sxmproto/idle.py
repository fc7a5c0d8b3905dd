"""What counts as an idle GPU, whose fans a job may slow. Values are in thousandths."""

LOADED_MW = 80_000  # a V100 idles at 25 to 70 W
WARM = 60_000
WARM_WITH_NO_POWER_READING = 50_000  # the temperature is then all that shows a load
