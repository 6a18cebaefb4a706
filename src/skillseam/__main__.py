from skillseam.cli.main import main

main()
