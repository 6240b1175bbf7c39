import shutil

import pytest
from hypothesis import HealthCheck, settings

from chefboost_like.codegen import templating

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=["textbook", "tuned"])
def method(request):
    return request.param


@pytest.fixture
def alter_template(monkeypatch, tmp_path):
    """A function that changes the text of a Python template, for this test only."""
    copy = shutil.copytree(templating.TEMPLATES, tmp_path / "templates")
    monkeypatch.setattr(templating, "TEMPLATES", copy)

    def alter(old, new, name="tree.jinja"):
        path = copy / "python" / name
        assert old in path.read_text("utf-8")
        path.write_text(path.read_text("utf-8").replace(old, new), "utf-8")
        templating.environment.cache_clear()

    yield alter
    templating.environment.cache_clear()
