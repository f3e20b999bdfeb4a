"""The commands that work on the database. `api/cli.py` lists all commands."""
