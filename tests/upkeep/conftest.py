import pytest


@pytest.fixture
def other_database(database, request, tmp_path):
    """A second empty one, of the same kind."""
    if "://" not in database:
        return str(tmp_path / "other.db")
    postgres = request.getfixturevalue("postgres")
    return postgres.create_database(f"TEMPLATE {postgres.migrated}")
