"""The package's names are imported on first use."""

from support import python


def test_every_public_name_is_listed_before_it_is_loaded():
    code = """if True:
        import sys, chefboost_like
        assert set(chefboost_like.__all__) <= set(dir(chefboost_like))
        assert "pandas" not in sys.modules
        from chefboost_like import *
        from chefboost_like import Chefboost
        print(train.__name__, BoostRegressor.__name__, Chefboost.fit.__name__)
    """
    assert python(code).split() == ["train", "BoostRegressor", "fit"]
