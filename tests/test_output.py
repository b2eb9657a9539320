import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from recsim import output

needs_symlinks = pytest.mark.skipif(os.name == "nt", reason="creating a symbolic link needs a privilege on Windows")


def read_tree(directory):
    files = filter(Path.is_file, directory.rglob("*"))
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in files}


def test_write_files_new_directory_holds_only_those_files(tmp_path, capsys):
    output.write_files(tmp_path / "a" / "b", {"x.csv": b"1", "y.csv": b""})
    assert sorted(path.name for path in (tmp_path / "a" / "b").iterdir()) == ["x.csv", "y.csv"]
    assert read_tree(tmp_path) == {"a/b/x.csv": b"1", "a/b/y.csv": b""}
    assert capsys.readouterr().err == ""


def test_write_files_differing_file_is_archived_and_reported(tmp_path, capsys):
    output.write_files(tmp_path, {"changed": b"1", "same": b"1", "other": b"1"})
    output.write_files(tmp_path, {"changed": b"2", "same": b"1"})
    assert capsys.readouterr().err == f"Moved the existing changed to {tmp_path / 'earlier' / '1'}\n"
    output.write_files(tmp_path, {"changed": b"3"})
    expected = {"changed": b"3", "same": b"1", "other": b"1", "earlier/1/changed": b"1", "earlier/2/changed": b"2"}
    assert read_tree(tmp_path) == expected


def test_write_files_obsolete_name_is_archived_unless_written(tmp_path):
    output.write_files(tmp_path, {"same": b"1", "changed": b"1", "obsolete": b"1"})
    output.write_files(tmp_path, {"same": b"1", "changed": b"2"}, ["same", "changed", "obsolete", "absent"])
    expected = {"same": b"1", "changed": b"2", "earlier/1/changed": b"1", "earlier/1/obsolete": b"1"}
    assert read_tree(tmp_path) == expected


def test_write_files_directory_of_same_name_is_archived_whole(tmp_path):
    output.write_files(tmp_path / "x", {"notes": b"mine"})
    output.write_files(tmp_path, {"x": b"1"})
    assert read_tree(tmp_path) == {"x": b"1", "earlier/1/x/notes": b"mine"}


@needs_symlinks
@pytest.mark.parametrize("target_name", ["mine", "absent"])
def test_write_files_symlink_is_archived_and_its_target_unchanged(tmp_path, target_name):
    (tmp_path / "mine").write_bytes(b"mine")
    (tmp_path / "x").symlink_to(tmp_path / target_name)
    output.write_files(tmp_path, {"x": b"1"})
    assert (tmp_path / "earlier/1/x").readlink() == tmp_path / target_name
    assert not (tmp_path / "x").is_symlink()
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()} == {
        "mine": b"mine",
        "x": b"1",
    }


@needs_symlinks
def test_write_files_symlinked_directory_receives_the_files(tmp_path):
    output.write_files(tmp_path / "real", {"x": b"1"})
    (tmp_path / "link").symlink_to(tmp_path / "real")
    output.write_files(tmp_path / "link", {"x": b"2"})
    assert read_tree(tmp_path / "real") == {"x": b"2", "earlier/1/x": b"1"}


@pytest.mark.parametrize("name", ["../x", "sub/x", "..", ".", ""])
def test_write_files_name_with_directory_raises(tmp_path, name):
    output.write_files(tmp_path / "out", {"x": b"mine"})
    for arguments in ({name: b"1"}, []), ({}, [name]):
        with pytest.raises(ValueError, match="without a directory"):
            output.write_files(tmp_path / "out", *arguments)
    assert read_tree(tmp_path) == {"out/x": b"mine"}


def test_write_files_full_disk_changes_nothing(tmp_path, monkeypatch):
    output.write_files(tmp_path, {"x": b"1", "y": b"1"})

    def write_until_full(path, content):
        path.write_bytes(content[:1])
        if len(content) > 1:
            raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(output, "_write_content", write_until_full)
    with pytest.raises(OSError, match="No space"):
        output.write_files(tmp_path, {"x": b"2", "y": b"22"})
    assert read_tree(tmp_path) == {"x": b"1", "y": b"1"}


def test_write_files_file_named_earlier_raises_and_changes_nothing(tmp_path):
    output.write_files(tmp_path, {"earlier": b"mine", "x": b"1"})
    with pytest.raises(OSError, match="earlier"):
        output.write_files(tmp_path, {"x": b"2"})
    assert read_tree(tmp_path) == {"earlier": b"mine", "x": b"1"}


def start_writer(code, directory, *arguments):
    preamble = "import os, sys, pathlib; from recsim import output; directory = pathlib.Path(sys.argv[1])\n"
    command = [sys.executable, "-c", preamble + code, directory, *arguments]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)


@pytest.mark.slow
def test_write_files_concurrent_processes_lose_no_version(tmp_path):
    code = """
print(flush=True); sys.stdin.read()
for index in range(40):
    output.write_files(directory, dict.fromkeys("xy", f"{sys.argv[2]}{index}".encode()))
"""
    writers = [start_writer(code, tmp_path, name) for name in "abc"]
    for writer in writers:
        writer.stdout.readline()
    for writer in writers:
        writer.stdin.close()
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    expected = sorted(f"{name}{index}".encode() for name in "abc" for index in range(40))
    assert sorted(path.read_bytes() for path in tmp_path.rglob("x")) == expected
    assert all(path.read_bytes() == path.with_name("y").read_bytes() for path in tmp_path.rglob("x"))


@pytest.mark.slow
def test_write_files_after_writer_died_holding_the_lock_succeeds(tmp_path):
    code = "output.archive_files = lambda *arguments: os._exit(9); output.write_files(directory, {'x': b'1'})"
    assert start_writer(code, tmp_path).wait() == 9
    output.write_files(tmp_path, {"x": b"2"})
    assert (tmp_path / "x").read_bytes() == b"2"


def test_archive_files_renamed_archives_are_not_reused(tmp_path):
    for name in "1-good", "best", "10":
        (tmp_path / "earlier" / name).mkdir(parents=True)
    (tmp_path / "x").write_bytes(b"1")
    output.archive_files(tmp_path, ["x"])
    assert read_tree(tmp_path) == {"earlier/11/x": b"1"}
