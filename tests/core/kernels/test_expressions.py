import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpbench.core.kernels import KERNELS, Stationary
from gpbench.core.kernels.table import ALIASES, SUGGESTIONS
from gpbench.errors import InputError
from gpbench.kernels import Constant, Kernel, Linear, Matern, SquaredExponential, parse_kernel


@pytest.mark.parametrize(("name", "kind"), KERNELS.items())
def test_every_kernel_in_the_table_has_its_name(name, kind):
    assert parse_kernel(name) == kind()
    assert parse_kernel(name.title().replace("_", "")) == kind()


def test_aliases_and_suggestions_lead_to_kernels():
    assert {type(parse_kernel(name)) for name in [*ALIASES, *SUGGESTIONS.values()]} <= set(KERNELS.values())
    assert parse_kernel("matern12(3) * RBF") == Matern(0.5, 3) * SquaredExponential()


def test_a_kernel_added_to_the_table_works_at_once(monkeypatch):
    class Cauchy(Stationary):
        _largest_r2 = 1e100

        def _profile(self, r2):
            K = self.variance / (1 + r2)
            return K, lambda: 2 * K / (1 + r2)

    monkeypatch.setitem(KERNELS, "heavy_tail", Cauchy)
    assert parse_kernel("heavy_tail(2, variance=5)")([0], [60]).item() == pytest.approx(5 / 901)
    with pytest.raises(InputError, match="Did you mean 'lengthscale'"):
        parse_kernel("heavy_tail(length_scale=2)")


def test_numbers_are_constants():
    assert parse_kernel("2 * se + linear * 0.5 + 1") == (
        Constant(2) * SquaredExponential() + Linear() * Constant(0.5) + Constant(1)
    )


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("se + perodic", "Did you mean 'periodic'"),
        ("exponential", "Did you mean 'matern12'"),
        ("matern32(length_scale=2)", "Did you mean 'lengthscale'"),
        ("se(fixd(2))", "Did you mean 'fixed'"),
        ("se(1, 2, 3)", "Wrong settings for se"),
        ("0 * se", "positive"),
        ("-2 * se", "positive"),
        ("9" * 400 + " * se", "Cannot read|finite"),
        ("2", "not a kernel"),
        ("__import__('os').getcwd()", "not a kernel"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes_are_explained(text, message):
    with pytest.raises(InputError, match=message):
        parse_kernel(text)


TOKENS = [*"+*()[],=-. '", "se", "matern", "periodic", "linear", "fixed", "bounded", "period", "nu", "columns", "units"]


@settings(max_examples=500)
@given(st.lists(st.sampled_from([*TOKENS, "1", "0", "1e999", "9" * 400, "none", "\0", "{}"])).map("".join) | st.text())
def test_any_text_gives_a_kernel_or_an_input_error(text):
    for expression in (text, f"se * {text}", f"matern({text})", f"linear(offset={text})", f"rq(bounded({text}))"):
        try:
            assert isinstance(parse_kernel(expression), Kernel)
        except InputError as error:
            assert str(error)
