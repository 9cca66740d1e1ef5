"""The command line in a checkout; `opencda-marl` is the same once installed."""

from opencda_marl.cli.app import main

if __name__ == "__main__":
    main()
