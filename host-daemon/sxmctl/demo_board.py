"""The id of the demo's simulated board, which no daemon should take for a lost real one."""

DEMO_ID = "e66038b7134f2a29"
