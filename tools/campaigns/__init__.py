"""Long seeded runs: random faults (`make soak-faults`) and simulated days (`make soak-day`)."""
