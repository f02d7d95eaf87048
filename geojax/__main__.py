from geojax.cli import start

if __name__ == "__main__":
    start()
