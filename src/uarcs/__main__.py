from uarcs.cli import main

main()
