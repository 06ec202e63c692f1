import sys

from openher_cli.personas.preview import preview


def test_without_matplotlib_the_table_is_printed_with_how_to_get_the_picture(
    personas, tmp_path, monkeypatch, capsys
):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    preview(personas["luna"], tmp_path / "luna.png")
    *table, advice = capsys.readouterr().out.splitlines()

    assert any(row.startswith("warmth") for row in table)
    assert 'pip install ".[plot]"' in advice
    assert list(tmp_path.iterdir()) == []
