import sys

from archbook.lab.command import main

if __name__ == "__main__":
    sys.exit(main(sys.argv[1:], prog="python -m archbook.lab"))
