"""The package keeps its shape, and its three lists of dependencies agree."""

import ast
import re
import tomllib
from pathlib import Path

import pytest
import yaml
from packaging.requirements import Requirement

ROOT = Path(__file__).parent.parent
PACKAGE = ROOT / "recsim"
# A part may import from itself and from the rows above it.
LAYERS = [
    {"validation", "paths", "stats", "softmax", "output"},
    {"data"},
    {"io"},
    {"kernels"},
    {"simulation"},
    {"experiments", "metrics"},
    {"advice"},
    {"coldstart"},
    {"results", "parameters"},
    {"plots"},
    {"notebook"},
    {"cli"},
]
PARTS = sorted({path.relative_to(PACKAGE).parts[0].removesuffix(".py") for path in PACKAGE.rglob("[!_]*.py")})


def list_imports(part):
    """Yield every dotted name that a part of the package imports, inside functions too."""
    for path in [*PACKAGE.glob(f"{part}.py"), *PACKAGE.glob(f"{part}/**/*.py")]:
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path.name} has a relative import"
                yield from (f"{node.module}.{alias.name}" for alias in node.names)


@pytest.mark.parametrize("part", PARTS)
def test_layer_imports_only_earlier_layers(part):
    [row] = [row for row, parts in enumerate(LAYERS) if part in parts]
    allowed = {part}.union(*LAYERS[:row])
    assert {
        name for name in list_imports(part) if name.startswith("recsim.") and name.split(".")[1] not in allowed
    } == set()


def test_only_plots_imports_matplotlib():
    importers = [
        part for part in PARTS if any(name.startswith(("matplotlib", "seaborn")) for name in list_imports(part))
    ]
    assert importers == ["plots"]


def list_requirements(*extras):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    lines = project["dependencies"] + [line for extra in extras for line in project["optional-dependencies"][extra]]
    return [requirement for requirement in map(Requirement, lines) if not requirement.marker]


def test_environment_yml_names_the_core_libraries():
    *conda_packages, pip_section = yaml.safe_load((ROOT / "environment.yml").read_text("utf-8"))["dependencies"]
    names = {re.split("[<>=]", line)[0] for line in [*conda_packages, *pip_section["pip"]]}
    assert names >= {"numpy", "scipy", "pandas", "matplotlib", "seaborn", "jupyter", "papermill", "nbval"}
    assert f"python={(ROOT / '.python-version').read_text().strip()}" in conda_packages


def test_requirements_txt_pins_every_dependency():
    pins = [Requirement(line) for line in (ROOT / "requirements.txt").read_text("utf-8").splitlines()]
    for requirement in list_requirements("lab", "test", "docs"):
        versions = [str(pin.specifier).removeprefix("==") for pin in pins if pin.name == requirement.name]
        assert versions, f"{requirement.name} has no pin; run `make pins`"
        assert all(version in requirement.specifier for version in versions)
