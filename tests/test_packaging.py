"""An editable install finds every package, but a wheel has only those that pyproject.toml lists."""

import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_every_package_is_listed():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["setuptools"]
    found = {
        ".".join([name, *file.parent.relative_to(ROOT / folder).parts])
        for name, folder in settings["package-dir"].items()
        for file in (ROOT / folder).rglob("__init__.py")
    }
    assert found == set(settings["packages"])
