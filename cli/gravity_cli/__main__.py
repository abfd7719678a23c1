from gravity_cli.main import main

main()
