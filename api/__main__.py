def main() -> None:
    # The processes that analyse SQL import this module too, and need none of the server.
    from api.cli.main import app

    app()


if __name__ == "__main__":
    main()
