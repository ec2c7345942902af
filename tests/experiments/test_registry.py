from pathlib import Path

from gpbench import experiments
from gpbench.experiments import EXPERIMENTS, module
from gpbench.experiments.base import Parameters


def test_the_registry_lists_every_module_that_can_be_run():
    sources = Path(experiments.__file__).parent.glob("*/*.py")
    runnable = {(path.parent.name, path.stem) for path in sources if "\ndef run(" in path.read_text(encoding="utf-8")}
    assert runnable == {(entry.folder, name.replace("-", "_")) for name, entry in EXPERIMENTS.items()}


def test_every_experiment_has_help_and_typed_settings():
    for name in EXPERIMENTS:
        assert module(name).__doc__, name
        assert issubclass(module(name).Settings, Parameters), name


def test_each_of_the_thesis_s_figures_has_one_experiment():
    assert sorted(number for entry in EXPERIMENTS.values() for number in entry.figures) == list(range(1, 22))
