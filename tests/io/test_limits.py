import gzip
import zipfile

import pytest

import recsim


def test_load_gzip_bomb_raises_before_it_is_expanded(tmp_path):
    member = gzip.compress((b"u" * 500 + b"," + b"i" * 500 + b"\n") * 4000)
    (tmp_path / "bomb.csv.gz").write_bytes(gzip.compress(b"user,item\n") + member * 1000)  # 4 GB
    with pytest.raises(ValueError, match="expands to over 50 MB plus 100 times its size"):
        recsim.load(tmp_path / "bomb.csv.gz")


def test_load_workbook_bomb_raises(tmp_path):
    with zipfile.ZipFile(tmp_path / "bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", b" " * 70_000_000)
    with pytest.raises(ValueError, match="expands to over 50 MB"):
        recsim.load(tmp_path / "bomb.xlsx")


def test_load_line_over_limit_raises(tmp_path):
    (tmp_path / "long.csv").write_text("user,item\n1," + "x" * 10_000_000)
    with pytest.raises(ValueError, match="a line is longer than the limit"):
        recsim.load(tmp_path / "long.csv")
