from sxmctl.cli.main import main

main()
