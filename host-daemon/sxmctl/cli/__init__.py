"""The command line. Commands import what is heavy only when they run, so that `status` is quick."""
