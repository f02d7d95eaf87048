"""The command line, run as `python -m geojax`."""

from geojax.cli import start

if __name__ == "__main__":
    start()
