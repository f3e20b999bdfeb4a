import gc


def main() -> None:
    # Imports make many lasting objects, which the default thresholds would scan again and again.
    gc.set_threshold(100_000)
    from api.cli.main import app

    try:
        app()
    finally:
        # Python would scan them once more as it exits.
        gc.freeze()


if __name__ == "__main__":
    main()
