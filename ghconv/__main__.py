from ghconv.cli.main import main

main()
