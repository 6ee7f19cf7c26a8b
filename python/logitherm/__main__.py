"""The `logitherm` command."""

import sys

from . import _core


def main() -> None:
    sys.exit(_core.main(["logitherm", *sys.argv[1:]]))


if __name__ == "__main__":
    main()
