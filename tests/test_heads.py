import pytest
import torch

from localcrf.heads import Network


def gradients(network, features, upstream):
    return torch.autograd.grad(network(features), list(network.parameters()), upstream)


@pytest.mark.parametrize(("quiet", "tolerance"), [(1.0, 1e-5), (0.0, 1e-5), (1e-5, 1e-3)])
def test_a_head_over_fixed_features_has_autograds_gradient(quiet, tolerance):
    torch.manual_seed(0)
    network, features, upstream = Network(7, 16, 3), torch.randn(200, 7), torch.randn(200, 3).sign()
    upstream[20:] *= quiet
    torch.testing.assert_close(network.train()(features), network.eval()(features))
    for ours, exact in zip(
        gradients(network.train(), features, upstream), gradients(network.eval(), features, upstream), strict=True
    ):
        assert (ours - exact).norm() <= tolerance * exact.norm()


def test_a_gradient_that_is_not_finite_is_not_hidden():
    upstream = torch.ones(5, 3)
    upstream[2] = torch.nan
    assert gradients(Network(7, 16, 3), torch.ones(5, 7), upstream)[-2].isnan().all()
