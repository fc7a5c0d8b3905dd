"""Counts what `setup` makes of random simulated rigs: python -m campaigns.setup_rates [RIGS]."""

import sys
from collections import Counter

from sxmtest.random_rigs import RandomRig, outcome

_KINDS = {
    "lag 20 to 60 s": {"lag_s": (20, 60)},
    "lag 60 to 120 s": {"lag_s": (60, 120)},
    "lag 120 to 300 s": {"lag_s": (120, 300)},
    "a dead fan": {"dead": True},
}


def main():
    count, wrong = int(sys.argv[1]) if sys.argv[1:] else 250, 0
    for kind, options in _KINDS.items():
        runs = [outcome(RandomRig(f"{kind} {seed}", **options)) for seed in range(count)]
        tally = Counter(word for word, _ in runs)
        longest = max(survey.seconds for _, survey in runs if survey)
        sys.stdout.write(f"{kind}: {dict(tally.most_common())}; at most {longest:.0f} s\n")
        wrong += tally["wrong"]
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
