import pytest

from gpbench import datasets
from gpbench.errors import InputError


@pytest.mark.parametrize(("name", "target"), datasets.TARGETS.items())
def test_the_target_comes_last(name, target):
    assert datasets.load(name).columns[-1] == target


def test_breast_cancer_has_its_published_numbers_of_each_diagnosis():
    assert datasets.load("breast-cancer")["diagnosis"].value_counts().to_dict() == {"B": 357, "M": 212}


def test_a_misspelt_name_gets_a_suggestion():
    with pytest.raises(InputError, match="concrete"):
        datasets.load("concret")
