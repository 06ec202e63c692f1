import sys

import pytest

from openher_cli.personas.preview import preview
from openher_runtime.errors import SetupError


def test_without_matplotlib_the_table_is_printed_with_how_to_get_the_picture(
    personas, tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    monkeypatch.chdir(tmp_path)
    preview(personas["luna"], None)
    *table, advice = capsys.readouterr().out.splitlines()

    assert any(row.startswith("warmth") for row in table)
    assert 'pip install ".[plot]"' in advice
    assert list(tmp_path.iterdir()) == []
    with pytest.raises(SetupError, match="install the extra"):
        preview(personas["luna"], tmp_path / "luna.png")
