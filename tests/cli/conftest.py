import pytest
from networks import make_random_network


@pytest.fixture(autouse=True)
def temporary_working_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def plain_shop(tmp_path):
    """The command's arguments for a small file that needs no flag."""
    make_random_network().to_frame().to_csv(tmp_path / "shop.csv", index=False)
    return ["reproduce", "--dataset=shop.csv", "--out=out"]


@pytest.fixture
def no_kernels(monkeypatch):
    """Replace papermill with a mock that succeeds, for tests of the code around the notebooks."""
    monkeypatch.setattr("papermill.execute_notebook", lambda *arguments, **options: None)
