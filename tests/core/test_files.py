import pytest

from hilum import InputError
from hilum.core.files import find_files, read_stored, replacing, write_stored


def test_ids_are_names_or_paths_below_the_folder(tmp_path):
    for name in ("a/x.png", "a/deep/y.png", "a/.hidden", "b/x.png", "z.png"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    (tmp_path / "a/deep/loop").symlink_to(tmp_path / "a")
    (tmp_path / "empty").mkdir()
    found = find_files([tmp_path / name for name in ("a", "z.png", "z.png", "empty", "gone")])
    assert [(f.id, bool(f.error)) for f in found] == [
        *(("deep/y.png", False), ("x.png", False), ("z.png", False)),
        *(("empty", True), ("gone", True)),
    ]
    assert len({f.id for f in find_files([tmp_path / "a", tmp_path / "b"])}) == 3


def test_replacing_keeps_the_permissions(tmp_path):
    path = tmp_path / "private.txt"
    path.touch(0o600)
    with replacing(path) as temporary:
        temporary.write_text("new")
    assert (path.read_text(), path.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_file_never_replaces_a_folder(tmp_path):
    (tmp_path / "folder/kept").mkdir(parents=True)
    with pytest.raises(InputError, match="cannot write"), replacing(tmp_path / "folder") as temporary:
        temporary.write_text("new")
    assert (tmp_path / "folder/kept").exists()


def test_a_newer_or_other_stored_file_is_refused(tmp_path):
    write_stored(tmp_path / "f.json", "reasoner", 2, {"a": 1})
    assert read_stored(tmp_path / "f.json", "reasoner", 3)["a"] == 1
    with pytest.raises(InputError, match="upgrade Hilum"):
        read_stored(tmp_path / "f.json", "reasoner", 1)
    with pytest.raises(InputError, match="not a Hilum model"):
        read_stored(tmp_path / "f.json", "model", 2)
