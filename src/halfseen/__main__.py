from halfseen.cli.app import main

main()
