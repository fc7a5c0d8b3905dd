"""The sxmctl daemon and command line. These modules are internal and may change."""
