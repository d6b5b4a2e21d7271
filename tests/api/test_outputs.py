import pytest


@pytest.mark.parametrize(
    "command",
    [
        "label T -o T",
        "suggest T -o T",
        "split T -o T",
        "adjust T -o T",
        "read image.png --history T -o T",
        "train images --truth T --scores T -o model",
    ],
)
def test_an_output_never_replaces_an_input(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    table, content = tmp_path / "table.csv", "id,patient,order,text,effusion\n1,a,0,Effusion.,1\n"
    table.write_text(content)
    result = cli(*command.replace("T", "table.csv").split())
    assert (result.exit_code, table.read_text()) == (2, content)
