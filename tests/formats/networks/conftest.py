import pytest

from halfseen.formats.networks.files import read_description


@pytest.fixture
def read(tmp_path):
    def from_text(text, name="network", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_description(tmp_path / name)

    return from_text
