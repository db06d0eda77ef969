import csv
from dataclasses import dataclass
from pathlib import Path

import pytest

from svmopt.cli import main
from svmopt.experiment.config.keys import read_config
from svmopt.experiment.planning.plan import Plan


@dataclass
class Lab:
    """A folder with a config, a plug-in file and a results folder."""

    folder: Path

    @property
    def config(self):
        return self.folder / "experiment.toml"

    @property
    def out(self):
        return self.folder / "results"

    def write(self, config, plugin=None):
        self.config.write_text(config, encoding="utf-8")
        if plugin is not None:
            (self.folder / "solvers.py").write_text(plugin, encoding="utf-8")
        return self

    def plan(self):
        return Plan(read_config(self.config), self.folder)

    def command(self, *arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return stop.value.code

    def run(self, *options, figures=0):
        return self.command("run", self.config, "--out", self.out, "--figures", figures, *options)

    def rows(self):
        with (self.out / "results.csv").open(encoding="utf-8", newline="") as file:
            return list(csv.DictReader(file))

    def text(self, name):
        return (self.out / name).read_text(encoding="utf-8")


@pytest.fixture
def lab(tmp_path):
    return Lab(tmp_path)


@pytest.fixture(scope="module")
def module_lab(tmp_path_factory):
    return Lab(tmp_path_factory.mktemp("lab"))
