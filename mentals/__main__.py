from mentals.cli.main import main

main()
