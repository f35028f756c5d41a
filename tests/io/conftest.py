import pytest


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Write text to a scratch file, and give its path."""

    def save(text, encoding="utf-8"):
        path = tmp_path_factory.getbasetemp() / "input.csv"
        path.write_bytes(text.encode(encoding) if isinstance(text, str) else text)
        return path

    return save
