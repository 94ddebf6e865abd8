"""Where `[hub] network = "hub_only"` cannot hold, nothing starts."""

import pytest

from autograde.course import Course
from blocklab.errors import BlocklabError
from blocklab_cli.join import join
from hub_config import joined
from hub_config.config import configure
from hub_config.network import is_hub_only
from tests.hub_support import own_settings

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    course = Course.create(tmp_path_factory.mktemp("refusals") / "course")
    assert not is_hub_only(course.settings)
    settings = course.root / "course.toml"
    settings.write_text(settings.read_text().replace('network = "shared"', 'network = "hub_only"'))
    return course


@pytest.mark.parametrize(
    "line",
    [
        "c.JupyterHub.spawner_class = 'simple'",
        "c.JupyterHub.spawner_class = 'not.Installed'",
        "c.CourseHub.spawner_class = 'simple'",
        "from jupyterhub.spawner import Spawner; c.JupyterHub.spawner_class = Spawner",
    ],
)
def test_another_spawner(course, line):
    own_settings(course, line)
    with pytest.raises(BlocklabError, match="hub_only.*replaces our spawner"):
        configure(course, None, None)


def test_but_not_a_subclass_of_ours(course):
    own_settings(
        course,
        "from hub_config.spawner import SandboxSpawner",
        "c.JupyterHub.spawner_class = type('Mine', (SandboxSpawner,), {})",
    )
    assert configure(course, None, None).JupyterHub.spawner_class.__name__ == "Mine"


def test_joining_a_hub(course):
    with pytest.raises(BlocklabError, match="hub_only.*starts the students' servers itself"):
        join("http://127.0.0.1:1", only_print=True, folder=course.root)
    assert joined.read(course.root) is None
