"""From temperatures to fan duties, with the checks of each sensor and fan against the rest."""
