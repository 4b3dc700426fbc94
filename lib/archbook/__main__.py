from archbook.cli import main

main()
